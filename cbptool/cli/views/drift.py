"""What has drifted, laid out for people."""

from cbptool.cli.tables import Result, View, line, table
from cbptool.errors import count

_COLUMNS = 15


def drift(result: Result) -> View:
    columns = result["columns"]
    drifted = [column for column in columns if column["drifted"]]
    yield table(
        ["", ""],
        [
            ("Rows", f"{result['rows']:,}"),
            ("Unfamiliar", f"{result['unfamiliar']:.1%}" + ", far more than usual" * result["unfamiliar_drifted"]),
            ("Predictions", result["predictions"]["note"] or "no clear change"),
            ("Drifted", f"{len(drifted) or 'none'} of {count(len(columns), 'column')}"),
        ],
        "ll",
    )
    if drifted:
        rows = ((column["name"], f"{column['drift']:.2f}", column["note"]) for column in drifted[:_COLUMNS])
        yield table(["Column", "drift", "what changed"], rows, "lrl")
    if len(drifted) > _COLUMNS:
        yield line(f"--json lists the other {len(drifted) - _COLUMNS:,}.")
