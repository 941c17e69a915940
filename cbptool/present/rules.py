"""The stored rules of a model, and their printed form."""

import json
import re
from collections.abc import Mapping
from typing import Any

from cbptool.errors import ModelError
from cbptool.model.stored import Stored
from cbptool.tables.cells import spell


def rules_of(model: Stored) -> dict[str, Any]:
    if model.document["classifier"]["kind"] == "mixed":
        from cbptool.model.model import Model
        from cbptool.present.terms import terms_of

        return terms_of(Model.restored(model))
    found = model.document["rules"]
    if found is None:
        raise ModelError(
            "only a mixed network, or an unrotated FSM network on a table's own columns, has rules; make one with:"
            " cbptool train DATA --init auto -k 12, or cbptool init-fsm DATA --rotation none"
        )
    return dict(found)


def _text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _name(name: str) -> str:
    return name if re.fullmatch(r"[^\W\d][\w.]*", name) else _text(name)


def sentence(rule: Mapping[str, Any]) -> str:
    """`if width > 1.75 and island == "Dream" then "Adelie"`. Names that are no single word are quoted."""
    parts = [
        f"{_name(c['column'])} {c['operator']} "
        + (_text(c["value"]) if isinstance(c["value"], str) else spell(c["value"]))
        for c in rule["conditions"]
    ]
    return f"if {' and '.join(parts)} then {_text(rule['class'])}" if parts else f"otherwise {_text(rule['class'])}"
