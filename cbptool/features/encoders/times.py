"""A column of dates or times, as the places in their cycles."""

import calendar
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, ClassVar

import numpy as np

from cbptool.arrays import Array
from cbptool.features.encoders.base import Graph, Inputs, Record, require_all
from cbptool.features.encoders.numbers import Numbers, Reader
from cbptool.tables.meaning import times

_PARTS = (*times.CYCLES, "days")
_NAMES = {"weekday": list(calendar.day_abbr), "month": list(calendar.month_abbr)[1:]}


def _moments(inputs: Inputs, column: str, layout: str) -> Array:
    if inputs.table.kind(inputs.places[column]) == "time":
        return inputs.table.values(inputs.places[column])
    text = inputs.table.text(inputs.places[column])
    return text.mapped([math.nan if level in inputs.gaps else times.seconds(level, layout) for level in text.levels])


def _shown(part: str, value: float) -> str:
    if part == "days":
        return str(np.datetime64(math.floor(value), "D"))
    if part == "hour":
        return "{:02}:{:02}".format(*divmod(min(round(60 * value), 1439), 60))
    return _NAMES[part][round(value) - 1]


def _read(part: str, word: str) -> float:
    if part == "hour":
        return times.seconds(word, times.NO_DATE) / 3600
    return _NAMES[part].index(word) + 1 if word in _NAMES.get(part, ()) else math.nan


def _floor_divided(g: Graph, x: str, by: float) -> str:
    return g("Floor", g("Div", x, by))


def _remainder(g: Graph, x: str, by: float) -> str:
    return g("Sub", x, g("Mul", _floor_divided(g, x, by), by))


def _month(g: Graph, days: str) -> str:
    """Years that start in March end with the leap day, and then months are 30.6 days long."""
    day = _remainder(g, g("Add", days, 719_468.0), 146_097.0)  # In the 400 years from March 2000.
    for quarters in (146_097.0, 1461.0):  # Of a day, in a century and in a year.
        day = _floor_divided(g, _remainder(g, g("Add", g("Mul", day, 4.0), 3.0), quarters), 4.0)
    from_march = _floor_divided(g, g("Add", g("Mul", day, 5.0), 2.0), 153.0)
    return g("Add", _remainder(g, g("Add", from_march, 2.0), 12.0), 1.0)


def _part(g: Graph, name: str, moments: str) -> str:
    days = _floor_divided(g, moments, float(times.DAY))
    if name == "hour":
        return g("Div", _remainder(g, moments, float(times.DAY)), 3600.0)
    if name == "weekday":
        return g("Add", _remainder(g, g("Add", days, 3.0), 7.0), 1.0)
    return _month(g, days) if name == "month" else g("Div", moments, float(times.DAY))


@dataclass(frozen=True)
class Times(Numbers):
    """Its `columns` are parts of the `source`, named as in sold.weekday. A cell that is no time is a gap."""

    kind: ClassVar[str] = "times"

    source: str = ""
    layout: str = times.ISO

    @classmethod
    def of(cls, inputs: Inputs, column: str, layout: str, running: bool, filled: bool) -> "Times":
        """With the cycles that the rows span and, if asked, the `running` date."""
        parts = times.cycles_in(_moments(inputs, column, layout), layout)
        parts = [*parts, "days"] if running and layout != times.NO_DATE else parts or ["hour"]
        encoder = cls([f"{column}.{part}" for part in parts], filled=filled, source=column, layout=layout)
        encoder = encoder.fit(inputs, marks=False)
        return replace(encoder, marked=encoder.columns[:1] if filled and encoder.gaps[0] else [])

    @property
    def parts(self) -> list[str]:
        return [name.rpartition(".")[2] for name in self.columns]

    @property
    def sources(self) -> Sequence[str]:
        return [self.source] * len(self.sizes)

    def check(self) -> None:
        super().check()
        require_all([_PARTS.index(part) for part in self.parts] + [times.LAYOUTS.index(self.layout)], int)

    def reader(self, inputs: Inputs) -> Reader:
        moments = _moments(inputs, self.source, self.layout)
        values = np.column_stack([times.part(part, moments) for part in self.parts])
        if len(unread := np.flatnonzero(np.isnan(moments))):
            text = inputs.table.text(inputs.places[self.source]).take(unread)
            values[unread] = text.mapped([self._read_back(level) for level in text.levels])
        return lambda rows, some: values[rows][:, some]

    def _read_back(self, cell: str) -> list[float]:
        """The parts in a cell as `decode` writes it, so that exported centres can be given to --from."""
        words = cell.split()[::-1]
        return list(map(_read, self.parts, words)) if len(words) == len(self.parts) else [math.nan] * len(self.parts)

    def values_in(self, record: Record) -> list[Any] | None:
        cell = record[self.source]
        cell = cell.isoformat() if isinstance(cell, date) else cell
        if math.isnan(moment := times.seconds(cell, self.layout) if type(cell) is str else math.nan):
            return None
        return [float(times.part(part, np.array(moment))) for part in self.parts]

    def decode(self, features: Array) -> dict[str, list[Any]]:
        """Such as "Mar Sat 17:30"."""
        features = features.copy()
        features[(features[:, len(self.columns) :] > 0.5).any(1)] = np.nan
        values = dict(zip(self.parts, super().decode(features).values(), strict=True))
        order = ("days", "hour") if "days" in values else ("month", "weekday", "hour")
        parts = [part for part in order if part in values]
        rows = zip(*(values[part] for part in parts), strict=True)
        return {self.source: [None if None in row else " ".join(map(_shown, parts, row)) for row in rows]}

    def graph_input(self, g: Graph) -> str:
        """ONNX has no dates, so its input is in seconds since 1970, or since midnight."""
        moments = g.numbers([self.source])
        return g("Concat", *(_part(g, part, moments) for part in self.parts), axis=1)
