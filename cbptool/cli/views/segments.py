"""A codebook's segments, laid out for people."""

from typing import Any

from cbptool.cli.tables import Result, View, line, shortened, table
from cbptool.drift.words import amount
from cbptool.present import wording

_SEGMENTS, _COLUMNS, _CELL = 16, 20, 14


def _cell(value: Any) -> str:
    return shortened(amount(value) if isinstance(value, float) else wording.value(value), _CELL)


def _profiles(result: Result, shown: list[Result]) -> View:
    """Segments side by side, in as many tables as it takes to fit a terminal."""
    names = list(result["profile"])[:_COLUMNS]
    named = [("all", result), *((str(segment["segment"]), segment) for segment in shown)]
    columns = [[title, *(_cell(own["profile"][name]) for name in names)] for title, own in named]
    first = ["Typical", *(shortened(name, 24) for name in names)]
    while columns:
        part = [first]
        while columns and sum(max(map(len, column)) + 2 for column in (*part, columns[0])) <= 82:
            part.append(columns.pop(0))
        headers, *rows = zip(*part, strict=True)
        yield table(headers, rows)


def segments(result: Result) -> View:
    rows, silhouette = result["rows"], result["silhouette"]
    summary = [("Rows", f"{rows:,}"), ("Distortion", f"{result['distortion']:.5g}")]
    yield table(["", ""], summary + ([] if silhouette is None else [("Silhouette", f"{silhouette:.2f}")]), "ll")
    shown = sorted(result["segments"], key=lambda segment: -segment["rows"])[:_SEGMENTS]
    cells = ((own["segment"], own["rows"], f"{own['rows'] / rows:.1%}", "; ".join(own["marks"])) for own in shown)
    yield table(["Segment", "rows", "share", "what sets it apart from all rows"], cells, "rrrl")
    if len(shown) < len(result["segments"]):
        yield line(
            f"These are the largest of {len(result['segments']):,}. quantize -k 2-12 finds a few clear segments."
        )
    elif result["profile"]:
        yield from _profiles(result, [segment for segment in shown if segment["rows"]])
        if len(result["profile"]) > _COLUMNS:
            yield line(f"--json has all {len(result['profile']):,} columns.")
