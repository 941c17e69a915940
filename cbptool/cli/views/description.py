"""A model, laid out for people."""

from typing import Any

from cbptool.cli.tables import Result, View, lines, table
from cbptool.errors import count
from cbptool.present import wording
from cbptool.present.wording import percent

_CLASSES, _COLUMNS = 20, 40


def description(info: Result) -> View:
    classes = info["classes"]
    yield table(
        ["", ""],
        [
            ("Model", wording.headline(info)),
            (
                "Classes",
                ", ".join(classes[:_CLASSES]) + (f", … ({len(classes):,} in all)" if len(classes) > _CLASSES else "")
                or "none yet",
            ),
            (
                "Features",
                f"{info['features']:,}, from {count(len(info['columns']), 'column')} by"
                f" {', '.join(info['preprocessing'])}",
            ),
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
        roles = sorted(roles, key=lambda c: (c["role"] in ("numeric", "categorical"), -relevance.get(c["name"], 0)))[
            : _COLUMNS // 2
        ]
    title = "Column" if len(roles) == len(info["roles"]) else f"Column ({len(roles)} of {len(info['roles']):,})"
    rows = (
        (c["name"], c["role"], c["reason"], percent(relevance[c["name"]]) if c["name"] in relevance else "")
        for c in roles
    )
    return table([title, "role", "reason", "relevance" if relevance else ""], rows, "lll")
