"""A column of categories: as an indicator for each, or as their numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import listing, quote
from cbptool.features.encoders.base import Blocks, Graph, Inputs, require_all
from cbptool.progress import warn
from cbptool.system import limits
from cbptool.tables import cells
from cbptool.tables.schema import Schema


@dataclass(frozen=True)
class Categories:
    """The levels that training saw in a column. A gap is the level ""."""

    column: str
    levels: Sequence[str]

    @classmethod
    def fit(cls, inputs: Inputs, column: str) -> Self:
        present = {"" if level in inputs.gaps else level for level in inputs.table.text(inputs.places[column]).counts()}
        where = f"{inputs.table.source}, column {quote(column)}"
        limits.check_count(where, len(present), limits.CATEGORIES, "categories", "leave it out with --ignore")
        if alike := cells.alike(sorted(present)):
            warn(f"{where}: {listing(alike, 8)} differ only in case; they are kept as separate categories.")
        return cls(column, cells.distinct(present))

    def check(self) -> None:
        require_all([self.levels[0], *self.levels], str)

    def codes(self, inputs: Inputs) -> Array:
        """Each row's place among the levels, or -1."""
        if self.column not in inputs.places:  # Only sparse tables lack columns.
            return np.full(len(inputs.table), cells.match(["0"], self.levels)[0])
        text = inputs.table.text(inputs.places[self.column])
        levels = ["" if level in inputs.gaps else level for level in text.levels]
        codes = text.mapped(cells.match(levels, self.levels), np.int32)
        gaps = text.mapped([not level for level in levels], bool) & (codes < 0)
        inputs.found_gaps(self.column, slice(None), gaps)
        inputs.found_categories(self.column, (codes < 0) & ~gaps)
        return codes

    def look_up(self, g: Graph, schema: Schema, table: Array, unseen: Array) -> str:
        """In ONNX: the row of `table` for each cell's level, or else `unseen`."""
        spellings = [
            (spelling, place)
            for place, level in enumerate(self.levels)
            for spelling in ([level] if level else {*cells.GAPS, *schema.missing})
        ]
        texts, places = zip(*sorted(spellings), strict=True)
        hits = g.cast(g("Equal", g.text(self.column), np.array(texts)), np.float64)
        number = g.cast(g("MatMul", hits, np.array(places, float) + 1), np.int64)
        return g("Gather", np.vstack([unseen, table]), number)


@dataclass(frozen=True)
class OneHot(Categories):
    """An indicator for each level. A row of no known level is equally far from all."""

    kind: ClassVar[str] = "one-hot"

    @property
    def sources(self) -> Sequence[str]:
        return [self.column] * len(self.levels)

    @property
    def names(self) -> Sequence[str]:
        return [f"{self.column}={level}" for level in self.levels]

    @property
    def sizes(self) -> Sequence[int]:
        return [1] * len(self.levels)

    def encode(self, inputs: Inputs) -> Blocks:
        codes, size = self.codes(inputs), len(self.levels)

        def block(rows: slice) -> Array:
            own = codes[rows]
            out = np.zeros((len(own), size))
            out[np.arange(len(own)), own] = 1
            out[own < 0] = 1 / size
            return out

        return block

    def decode(self, features: Array) -> dict[str, list[Any]]:
        return {self.column: [self.levels[place] for place in features.argmax(1)]}

    def condition(self, feature: int, above: bool, bound: float) -> dict[str, Any]:
        return {"column": self.column, "operator": "==" if above else "!=", "value": self.levels[feature]}

    def graph(self, g: Graph, schema: Schema) -> str:
        size = len(self.levels)
        return self.look_up(g, schema, np.eye(size), np.full(size, 1 / size))


@dataclass(frozen=True)
class Ordinal(Categories):
    """The level's number, for a network that looks categories up. No known level is NaN."""

    kind: ClassVar[str] = "ordinal"

    @property
    def sources(self) -> Sequence[str]:
        return [self.column]

    @property
    def names(self) -> Sequence[str]:
        return [self.column]

    @property
    def sizes(self) -> Sequence[int]:
        return [len(self.levels)]

    def encode(self, inputs: Inputs) -> Blocks:
        codes = self.codes(inputs)
        return lambda rows: np.where(codes[rows] < 0, np.nan, codes[rows])[:, None]

    def decode(self, features: Array) -> dict[str, list[Any]]:
        return {self.column: [self.levels[int(code)] if code >= 0 else None for code in features[:, 0].tolist()]}

    def condition(self, feature: int, above: bool, bound: float) -> dict[str, Any]:
        return {"column": self.column, "operator": "==" if above else "!=", "value": self.levels[int(bound)]}

    def graph(self, g: Graph, schema: Schema) -> str:
        return self.look_up(g, schema, np.arange(len(self.levels), dtype=float)[:, None], np.array([np.nan]))
