"""The explanation of one row, laid out for people."""

from cbptool.cli.tables import Result, View, paragraph, table
from cbptool.errors import count
from cbptool.present import wording
from cbptool.present.wording import percent

_EFFECTS, _CASES, _COLUMNS = 10, 3, 8
_BAR = 10  # Cells on each side of the axis.


def _is_segment(result: Result) -> bool:
    return result["probability"] is None and isinstance(result["prediction"], str)


def _headline(result: Result) -> str:
    row = f"Row {result['row']}" + (f" ({result['id']})" if result["id"] else "")
    if _is_segment(result):
        said = f"is in segment {result['prediction']}"
    elif result["probability"] is None:
        said = f"is predicted to have {result['about']} {wording.value(result['prediction'])}"
    else:
        said = f"is {result['prediction']}, with probability {result['probability']:.1%}"
    return f"{row} {said}." + (f" Its label is {result['label']}." if result["label"] else "")


def _bar(share: float) -> str:
    length = round(abs(share) * _BAR)
    return f"{'█' * length * (share < 0):>{_BAR}}│{'█' * length * (share > 0):<{_BAR}}"


def _effects(result: Result) -> View:
    effects, values = result["effects"], result["values"] or {}
    names = list(effects)[: _EFFECTS + (len(effects) == _EFFECTS + 1)]
    rows = [(name, wording.value(values[name]) if values else "", effects[name]) for name in names]
    if others := [effects[name] for name in list(effects)[len(names) :]]:
        rows.append((count(len(others), "other column"), "", sum(others)))
    largest, total = max(abs(row[2]) for row in rows), result["base"] + sum(effects.values())
    about = f"segment {result['about']}" if _is_segment(result) else result["about"]
    yield paragraph(f"What each column adds to {wording.measure(result['measure'], about)}:")
    yield table(
        ["Column", "value" if values else "", "effect", ""],
        [
            *((name, cell, wording.effect(size, largest), _bar(size / (largest or 1))) for name, cell, size in rows),
            ("base: an average row", "", wording.effect(result["base"], largest).lstrip("+")),
            ("in all", "", wording.effect(total, largest).lstrip("+")),
        ],
        "ll",
    )


def _parts(result: Result) -> View:
    """All that a version 1 model can tell."""
    parts = [
        (f"unit {u['unit']}", u["class"], f"{u['contribution']:+.4g}", percent(u["share"])) for u in result["units"]
    ]
    rest = [
        (name, "", f"{result[key]:+.4g}", percent(result[key] / result["score"] if result["score"] else None))
        for name, key in (("other units", "other_units"), ("bias", "bias"))
        if result[key]
    ]
    yield paragraph("A model of format version 1 has no effects by column; train it again to get them.")
    if not _is_segment(result):
        rows = [*parts, *rest, ("score", "", f"{result['score']:+.4g}", "")]
        yield table(["Part of the score", "class", "adds", "share"], rows, "ll")


def _columns(result: Result, shown: list[Result]) -> list[str]:
    """Those that matter most to each of the units, in turn."""
    if result["effects"] is None and result["differences"]:
        return [difference["column"] for difference in result["differences"]]
    turns = zip(*(unit["centre"] for unit in shown), strict=True)
    return list(dict.fromkeys(name for names in turns for name in names))[:_COLUMNS]


def _cases(result: Result) -> View:
    """The row beside the units that decide it, and its nearest rival."""
    rival, units = result["rival"], result["units"][:_CASES]
    shown, segments = [*units, *filter(None, [rival])], _is_segment(result)
    names = [f"segment {u['class']}" if segments else f"{'rival' if u is rival else 'unit'} {u['unit']}" for u in shown]
    if result["values"] is None:
        like = [(name, u["class"] or "", u["nearest_row"]) for name, u in zip(names, shown, strict=True)]
        yield table(["Unit", "class", "most like row"], like, "ll")
        return
    rows = [
        [name, wording.value(result["values"][name]), *(wording.typical(unit["centre"][name]) for unit in shown)]
        for name in _columns(result, shown)
    ]
    if segments:
        yield paragraph("The centres of its segment and of the next nearest:")
    elif result["probability"] is None:
        yield paragraph("Similar cases: the prototypes that add the most to the prediction.")
        rows.append(["adds", "", *(wording.effect(u["contribution"], abs(units[0]["contribution"])) for u in units)])
    else:
        yield paragraph(
            "Similar cases: the prototypes that weigh the most" + (", and the nearest rival." if rival else ".")
        )
        rows.append(["speaks for", "", *(unit["class"] for unit in shown)])
    yield table(["Column", "this row", *names], rows)


def explanation(result: Result) -> View:
    yield paragraph(_headline(result), "bold")
    if segment := result.get("segment"):
        marks = ", and stands out by: " + "; ".join(segment["marks"]) if segment["marks"] else ""
        yield paragraph(f"That segment has {segment['rows']:,} of these rows{marks}.")
    yield from _parts(result) if result["effects"] is None else _effects(result)
    if result["units"] or result["rival"]:
        yield from _cases(result)
