"""A table with the options that it was read under."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError
from cbptool.options.reading import ReadOptions
from cbptool.progress import note
from cbptool.system.files import PathLike
from cbptool.tables import roles
from cbptool.tables.dialect import clean_names
from cbptool.tables.formats import arrays, readers
from cbptool.tables.gathering import gather
from cbptool.tables.meaning import totals
from cbptool.tables.schema import Request, Schema
from cbptool.tables.table import Table


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows as they were read. Columns get their roles when a stage or a model uses them."""

    table: Table
    options: ReadOptions = field(default_factory=ReadOptions)
    roles: Schema | None = None  # Set for a part of a table, whose roles are those of the whole.
    task: str | None = None  # Likewise.
    groups: Array | None = None  # Each row's group, from --group; it takes the place of exact copies.
    keeps_columns: bool = False  # No column is left out unasked, as the estimators promise.

    @classmethod
    def from_arrays(
        cls, X: Any, y: Any = None, *, weights: Any = None, columns: Sequence[str] | None = None, **options: Any
    ) -> "Dataset":
        """From a matrix, a stack of images, a data frame, or a dict of columns or of one row's values.

        `options` are those of `read_data`.
        """
        table = arrays.as_table(X, "X")
        if columns is not None:
            if len(columns) != len(table.names):
                raise DataError(f"X has {len(table.names):,} columns, but there are {len(columns):,} names")
            table = replace(table, names=clean_names(columns, "X"), named=True)
        if y is not None or weights is not None:
            labels = None if y is None else arrays.label_text(y, "y")
            table = replace(
                table, labels=labels, weights=None if weights is None else np.array(weights, float).reshape(-1)
            )
        return cls(table, ReadOptions.of(options))

    @classmethod
    def read(cls, path: PathLike, request: Request) -> "Dataset":
        return cls(gather(readers.blocks(path, request), request), request.options)

    @classmethod
    def stream(cls, path: PathLike, request: Request, live: bool = False) -> Iterator["Dataset"]:
        """Block by block, for a model that is known."""
        return (cls(table, request.options) for table in readers.blocks(path, request, live))

    def __len__(self) -> int:
        return len(self.table)

    def schema(self, needs_labels: bool = True) -> Schema:
        if not len(self):
            raise DataError(f"{self.table.source} has no rows of data")
        if self.roles:
            return self.roles
        # The decimal mark is stored for later files, unless it is the point that they would assume anyway.
        decimal = self.table.decimal if self.table.decimal != "." or self.table.separator == ";" else None
        schema = roles.assign(self.table, self.options, needs_labels, self.keeps_columns)
        headerless = not (self.table.named or self.table.matrix or self.table.lines is None)
        return replace(schema, decimal=self.options.decimal or decimal, headerless=headerless)

    def without_totals(self) -> "Dataset":
        if not totals.ends_in_totals(self.table):
            return self
        note(f"Left out the last row, {self.table.place(len(self) - 1)}: it holds the totals of the others.")
        return self.take(slice(-1))

    def take(self, rows: Array | slice) -> "Dataset":
        return replace(self, table=self.table.take(rows), groups=None if self.groups is None else self.groups[rows])
