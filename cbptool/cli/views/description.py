"""A model, laid out for people."""

from typing import Any

from cbptool.cli.tables import Result, View, lines, table
from cbptool.errors import count
from cbptool.present import wording
from cbptool.present.wording import percent

_CLASSES, _COLUMNS = 20, 40


def _task(info: Result) -> list[tuple[str, str]]:
    classes = info["classes"]
    if info["task"] == "number":
        label = [column["name"] for column in info["roles"] if column["role"] == "label"]
        return [("Predicts", ": ".join(["a number", *label]))]
    more = f", … ({len(classes):,} in all)" if len(classes) > _CLASSES else ""
    rows = [("Classes", ", ".join(classes[:_CLASSES]) + more or "none yet")]
    if info["threshold"] is not None:
        rows.append(
            (
                "Threshold",
                f"{info.get('positive') or 'the positive class'} from a probability of {info['threshold']:.4g}",
            )
        )
    return rows


def description(info: Result) -> View:
    steps = " by " + ", ".join(info["preprocessing"]) if info["preprocessing"] else ""
    yield table(
        ["", ""],
        [
            ("Model", wording.headline(info)),
            *_task(info),
            ("Features", f"{info['features']:,}, from {count(len(info['columns']), 'column')}{steps}"),
            ("Format", f"version {info['format_version']}"),
        ],
        "ll",
    )
    yield _roles(info)
    yield lines(
        *(text for stage in info["stages"] for text in (wording.command_line(stage), "  " + wording.outcome(stage)))
    )


def _roles(info: Result) -> Any:
    roles, relevance = info["roles"], info["relevance"] or {}
    if len(roles) > _COLUMNS:  # Those left out matter most, and then those that decide most.
        roles = sorted(roles, key=lambda c: (c["role"] in ("numeric", "categorical"), -relevance.get(c["name"], 0)))
        roles = roles[: _COLUMNS // 2]
    title = "Column" if len(roles) == len(info["roles"]) else f"Column ({len(roles)} of {len(info['roles']):,})"
    rows = (
        (c["name"], c["role"], c["reason"], percent(relevance[c["name"]]) if c["name"] in relevance else "")
        for c in roles
    )
    return table([title, "role", "reason", "relevance" if relevance else ""], rows, "lll")
