"""A column of categories: as an indicator for each, or as their numbers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import listing, quote
from cbptool.features.encoders.base import Blocks, Graph, Inputs, Record, is_number, require_all
from cbptool.progress import warn
from cbptool.tables import cells
from cbptool.tables.meaning.amounts import Unit
from cbptool.tables.schema import Schema

NUMBER = "(a number)"
"""The level of all numbers in a column of numbers and words."""

MOST_LEVELS = 100_000


def _is_number(cell: str, unit: str | None) -> bool:
    return unit is not None and any(Unit(unit, mark).value(cell) is not None for mark in ".,")


def levels_of(inputs: Inputs, column: str, unit: str | None) -> list[str]:
    """A gap is the level "". Where a column spells gaps in several ways, each means something of its own."""
    found, counts = inputs.table.text(inputs.places[column]).counts(), Counter[str]()
    spellings = inputs.gaps.intersection(found) - inputs.named_gaps
    gaps = inputs.named_gaps if len(spellings) > 1 else inputs.gaps
    for cell, times in found.items():
        counts["" if cell in gaps else NUMBER if _is_number(cell, unit) else cell] += times
    commonest = sorted(counts, key=lambda level: (-counts[level], level))[:MOST_LEVELS]
    if alike := cells.alike(sorted(commonest)):
        where = f"{inputs.table.source}, column {quote(column)}"
        warn(f"{where}: {listing(alike, 8)} differ only in case; they are kept as separate categories.")
    return cells.distinct(commonest)


@dataclass(frozen=True)
class Categories:
    """The levels that training saw in a column. Each has its row of features in a table."""

    column: str
    levels: Sequence[str]
    unit: str | None = None  # If set, numbers in this unit are one level, and another encoder has their values.

    @cached_property
    def table(self) -> Array:
        """(levels + 1, features). The last row is for no known level."""
        raise NotImplementedError

    @property
    def sources(self) -> Sequence[str]:
        return [self.column] * len(self.sizes)

    @property
    def sizes(self) -> Sequence[int]:
        raise NotImplementedError

    @cached_property
    def _places(self) -> dict[str, int]:
        return {level: place for place, level in enumerate(self.levels)}

    def check(self) -> None:
        require_all([self.levels[0], *self.levels, self.unit or ""], str)

    def _level(self, cell: str, inputs: Inputs) -> str:
        if cell in inputs.named_gaps or (cell in inputs.gaps and cell not in self._places):
            return ""
        return NUMBER if _is_number(cell, self.unit) else cell

    def _matched(self, inputs: Inputs) -> tuple[Array, Array]:
        """The table's own code for each row, and each such code's place among the levels, or -1."""
        if self.column not in inputs.places:  # Only sparse tables lack columns.
            return np.zeros(len(inputs.table), np.uint8), np.array(cells.match(["0"], self.levels))
        text = inputs.table.text(inputs.places[self.column])
        levels = [self._level(cell, inputs) for cell in text.levels]
        exact = [self._places.get(level, -1) for level in levels]
        places = np.array(cells.match(levels, self.levels) if -1 in exact else exact, np.int32)
        if -1 in exact:
            unknown, gaps = text.mapped(places < 0, bool), text.mapped([not level for level in levels], bool)
            inputs.found_gaps(self.column, slice(None), unknown & gaps)
            inputs.found_categories(self.column, unknown & ~gaps)
        return text.codes, places

    def codes(self, inputs: Inputs) -> Array:
        """Each row's place among the levels, or -1."""
        codes, places = self._matched(inputs)
        return places[codes]

    def encode(self, inputs: Inputs) -> Blocks:
        codes, places = self._matched(inputs)
        narrow = places.astype(np.min_scalar_type(-len(self.levels))).take(codes)  # Held for as long as the table.
        return lambda rows: self.table.take(narrow[rows], axis=0)

    def row(self, record: Record) -> list[float] | None:
        cell = record[self.column]
        text = "" if cell is None else cell if type(cell) is str else str(cell) if type(cell) in (int, float) else None
        place = self._places.get(text or "") if text is not None else None
        if place is None and text and _is_number(text, self.unit):
            place = self._places.get(NUMBER)
        return None if place is None else list(self.table[place].tolist())

    def decoded(self, places: Array) -> dict[str, list[Any]]:
        """The levels at these places, with None for -1."""
        levels = [None if place < 0 else self.levels[place] for place in places.tolist()]
        return {self.column: [... if level == NUMBER and self.unit is not None else level for level in levels]}

    def is_level(self, place: int, holds: bool) -> dict[str, Any]:
        if self.levels[place] == NUMBER and len(self.levels) == 2:  # The word says it better.
            place, holds = 1 - place, not holds
        return {"column": self.column, "operator": "==" if holds else "!=", "value": self.levels[place]}

    def graph(self, g: Graph, schema: Schema) -> str:
        spellings = self._places | dict.fromkeys(schema.missing, -1)
        if "" in self._places:
            spellings = dict.fromkeys(cells.GAPS, self._places[""]) | spellings
            spellings |= dict.fromkeys(schema.missing, self._places[""])
        codes = g(
            "LabelEncoder",
            g.text(self.column),
            domain="ai.onnx.ml",
            keys_strings=list(spellings),
            values_int64s=list(spellings.values()),
            default_int64=-1,
        )
        if self.unit is not None:
            codes = g("Where", is_number(g, g.text(self.column)), self._places.get(NUMBER, -1), codes)
        return g("Gather", self.table, g("Reshape", codes, [-1]))


@dataclass(frozen=True)
class OneHot(Categories):
    """An indicator for each level. A row of no known level is equally far from all."""

    kind: ClassVar[str] = "one-hot"

    @cached_property
    def table(self) -> Array:
        return np.vstack([np.eye(len(self.levels)), np.full(len(self.levels), 1 / len(self.levels))])

    @property
    def names(self) -> Sequence[str]:
        return [f"{self.column}={level}" for level in self.levels]

    @property
    def sizes(self) -> Sequence[int]:
        return [1] * len(self.levels)

    def decode(self, features: Array) -> dict[str, list[Any]]:
        return self.decoded(features.argmax(1))

    def condition(self, feature: int, above: bool, bound: float) -> dict[str, Any]:
        return self.is_level(feature, above)


@dataclass(frozen=True)
class Ordinal(Categories):
    """The level's number, for a network that looks categories up. No known level is NaN."""

    kind: ClassVar[str] = "ordinal"

    @cached_property
    def table(self) -> Array:
        return np.append(np.arange(len(self.levels)), np.nan)[:, None]

    @property
    def names(self) -> Sequence[str]:
        return [self.column]

    @property
    def sizes(self) -> Sequence[int]:
        return [len(self.levels)]

    def decode(self, features: Array) -> dict[str, list[Any]]:
        return self.decoded(np.nan_to_num(features[:, 0], nan=-1).astype(int))

    def condition(self, feature: int, above: bool, bound: float) -> dict[str, Any]:
        return self.is_level(int(bound), above)
