"""What an encoder is, and the table as encoders see it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import count, quote
from cbptool.progress import warn
from cbptool.tables import cells
from cbptool.tables.schema import Schema
from cbptool.tables.table import Table

Blocks = Callable[[slice], Array]
"""From a slice of a table's rows to their features. Any thread may call it."""

Record = Mapping[str, Any]
"""One row, by the names of its columns."""


class Labels(NamedTuple):
    """Those of the training rows."""

    y: Array  # Class numbers, or a number in standard units.
    folds: Callable[[], Array]  # Each row's fold, which is worked out only if it is needed.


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

    def __init__(self, schema: Schema, table: Table, missing: Sequence[str] = (), labels: Labels | None = None) -> None:
        self.schema, self.table, self.places, self.labels = schema, table, schema.locate(table), labels
        self.named_gaps = {*schema.missing, *missing}
        self.gaps = {*cells.GAPS, *self.named_gaps}
        self.markers = table.markers(sorted(self.named_gaps))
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

    What it learns from the training table is replayed on later tables, never guessed again.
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

    def row(self, record: Record) -> list[float] | None:
        """`encode` for one row, quickly. None unless all its cells are like those in training."""

    def decode(self, features: Array) -> dict[str, list[Any]]:
        """For each of its columns, the values that these rows of its features stand for.

        An Ellipsis leaves the value to an earlier encoder of the column.
        """

    def condition(self, feature: int, above: bool, bound: float) -> dict[str, Any]:
        """A threshold on one of its features, as a `column`, an `operator` and a `value`."""

    def graph(self, g: Graph, schema: Schema) -> str:
        """`encode` in ONNX's operators."""


def is_number(g: Graph, text: str) -> str:
    return g("RegexFullMatch", text, pattern=r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d\d?)?")


def require_all(values: Sequence[Any], kind: Any, size: int | None = None) -> None:
    if not all(isinstance(value, kind) for value in values) or size not in (None, len(values)):
        raise ValueError("an encoder has members of the wrong type or length")
