"""The explanation of one row, laid out for people."""

from cbptool.cli.tables import Result, View, line, table
from cbptool.present import wording
from cbptool.present.wording import percent


def explanation(result: Result) -> View:
    row = f"Row {result['row']}" + (f" ({result['id']})" if result["id"] is not None else "")
    truth = f" Its label is {result['label']}." if result["label"] else ""
    yield line(f"{row} is {result['prediction']}, with probability {result['probability']:.1%}.{truth}", "bold")
    units = result["units"]
    parts = [(f"unit {u['unit']}", u["class"], f"{u['contribution']:+.4g}", percent(u["share"])) for u in units]
    rest = [
        (name, "", f"{result[key]:+.4g}", percent(result[key] / result["score"] if result["score"] else None))
        for name, key in (("other units", "other_units"), ("bias", "bias"))
        if result[key]
    ]
    yield table(
        ["Part of the score", "class", "adds", "share"],
        [*parts, *rest, ("score", "", f"{result['score']:+.4g}", "")],
        "ll",
    )
    yield from _centres(result)


def _centres(result: Result) -> View:
    """The row beside the units that decide it, and its nearest rival."""
    rival, shown = result["rival"], result["units"][:3]
    if result["values"] is None:
        like = [(f"unit {u['unit']}", u["class"], u["nearest_row"]) for u in [*shown, *filter(None, [rival])]]
        yield table(["Unit", "class", "most like row"], like, "ll")
        return
    names = [difference["column"] for difference in result["differences"]] or list(result["values"])[:8]
    centres = [result["values"], *(u["centre"] for u in [*shown, *filter(None, [rival])])]
    headers = [
        "Column",
        "this row",
        *(f"unit {u['unit']}" for u in shown),
        *([f"rival {rival['unit']}"] if rival else []),
    ]
    yield table(headers, ([name, *(wording.value(centre[name]) for centre in centres)] for name in names))
    if rival:
        yield line(
            f"The nearest rival is of class {rival['class']}. Columns are in the order of how far the row is from it."
        )
