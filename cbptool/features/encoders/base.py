"""What an encoder is, and the table as encoders see it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import count, quote
from cbptool.progress import warn
from cbptool.tables import cells
from cbptool.tables.schema import Schema
from cbptool.tables.table import Table

Blocks = Callable[[slice], Array]
"""From a slice of a table's rows to their features. Any thread may call it."""


@dataclass
class Surprises:
    """Cells unlike any in training, counted by column over all blocks of a file."""

    gaps: Counter[str] = field(default_factory=Counter)
    categories: Counter[str] = field(default_factory=Counter)

    def report(self) -> None:
        for counts, noun, sentence in (
            (+self.gaps, "gap", "Imputed {} in columns that had none in training"),
            (+self.categories, "cell", "Found {} with a category unseen in training"),
        ):
            if counts:
                places = ", ".join(f"{quote(name)} ({times:,})" for name, times in counts.most_common(5))
                warn(f"{sentence.format(count(counts.total(), noun))}: {places}{', ...' * (len(counts) > 5)}.")


class Inputs:
    """A table's input columns by name, and the rows in which encoders met what training never did."""

    def __init__(self, schema: Schema, table: Table, missing: Sequence[str] = ()) -> None:
        self.table, self.places = table, schema.locate(table)
        self.gaps = {*cells.GAPS, *schema.missing, *missing}
        self.markers = [v for gap in (*schema.missing, *missing) if (v := cells.number(gap, table.decimal)) is not None]
        self.incomplete = np.zeros(len(table), bool)
        self.unseen = np.zeros(len(table), bool)
        # By column and first row, so that a block which is encoded twice counts once.
        self._gaps: dict[tuple[str, int], int] = {}
        self._categories: Counter[str] = Counter()

    def found_gaps(self, column: str, rows: slice, found: Array) -> None:
        self.incomplete[rows] |= found
        self._gaps[column, rows.start or 0] = int(found.sum())

    def found_categories(self, column: str, found: Array) -> None:
        self.unseen |= found
        self._categories[column] = int(found.sum())

    def tally(self, surprises: Surprises) -> Surprises:
        """Add what this table held, once all its blocks are done."""
        for (column, _), times in self._gaps.items():
            surprises.gaps[column] += times
        surprises.categories.update(self._categories)
        return surprises


class Graph(Protocol):
    """An ONNX graph in the making. A call adds a node and returns the name of its output."""

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str: ...

    def cast(self, value: str, dtype: type) -> str: ...

    def numbers(self, columns: Sequence[str]) -> str:
        """These input columns as doubles, (rows, columns)."""

    def text(self, column: str) -> str:
        """This input column as strings, (rows, 1)."""


class Encoder(Protocol):
    """Turns some columns into features, and back. It is a dataclass of plain values, which is how it is stored.

    A class method `fit(inputs, ...)` makes one. What it learns there is replayed on later tables, never guessed again.
    """

    kind: ClassVar[str]

    @property
    def sources(self) -> Sequence[str]:
        """The column behind each of its features; there are as many as its width."""

    @property
    def names(self) -> Sequence[str]:
        """A name for each feature."""

    @property
    def sizes(self) -> Sequence[int]:
        """For each feature: 0 for a measurement, 1 for an indicator, or the number of categories that it numbers."""

    def check(self) -> None:
        """Raise ValueError if what was loaded is not a valid encoder."""

    def encode(self, inputs: Inputs) -> Blocks: ...

    def decode(self, features: Array) -> dict[str, list[Any]]:
        """For each of its columns, the values that these rows of its features stand for."""

    def condition(self, feature: int, above: bool, bound: float) -> dict[str, Any]:
        """A threshold on one of its features, as a `column`, an `operator` and a `value`."""

    def graph(self, g: Graph, schema: Schema) -> str:
        """`encode` in ONNX's operators."""


def require_all(values: Sequence[Any], kind: Any, size: int | None = None) -> None:
    if not all(isinstance(value, kind) for value in values) or size not in (None, len(values)):
        raise ValueError("an encoder has members of the wrong type or length")
