"""Bringing the document of an earlier format version up to the current one. Arrays have not changed."""

from typing import Any

from cbptool.model.artifact import Document


def _encoders(columns: list[Document]) -> list[Document]:
    """Version 1 had the numeric columns first, and then an indicator for each category."""
    numeric = [column for column in columns if column["role"] == "numeric"]
    numbers = {key: [column[old] for column in numeric] for key, old in _NUMBER_KEYS.items()}
    categories = [c for c in columns if c["role"] == "categorical"]
    return [{"kind": "numbers", **numbers, "filled": True}] * bool(numeric) + [
        {"kind": "one-hot", "column": column["name"], "levels": column["levels"]} for column in categories
    ]


_NUMBER_KEYS = {"columns": "name", "fills": "fill", "gaps": "gaps"}


def _from_version_1(old: Document) -> Document:
    """It kept a column's encoding with its role, and read rules, relevance and the FSM ceiling out of its history."""
    columns, stages, classifier = old["schema"]["columns"], old["stages"], dict(old["classifier"])
    last: dict[str, Any] = stages[-1]["report"] if stages else {}
    if classifier["kind"] == "fsm":
        budgets = (stage["options"].get("k") for stage in reversed(stages))
        classifier["ceiling"] = next((budget for budget in budgets if isinstance(budget, int)), 0)
    target = {"kind": "classes", "names": old["classes"], "label_type": old["label_type"]}
    return {
        "target": target | {"shares": [], "positive": "", "threshold": None} if old["classes"] else None,
        "schema": old["schema"] | {"columns": [{key: c[key] for key in ("name", "role", "reason")} for c in columns]},
        "encoders": _encoders(columns),
        "steps": old["steps"],
        "magnitude": old["unit"],
        "classifier": classifier,
        "familiarity": old["familiarity"],
        "relevance": last.get("relevance"),
        "rules": last.get("rules"),
        "stages": stages,
    }


def migrated(document: Document, version: int) -> Document:
    return _from_version_1(document) if version == 1 else document
