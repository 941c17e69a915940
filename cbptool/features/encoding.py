"""A table's inputs as one matrix of numbers: gaps filled, and a column for each category."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError, count, listing, quote
from cbptool.progress import warn
from cbptool.system import limits
from cbptool.tables import cells
from cbptool.tables.schema import INPUT_ROLES, Column, Schema
from cbptool.tables.table import Table

_SAMPLE = 512  # Rows that give the median of a column without gaps, which may never be needed.


@dataclass
class Surprises:
    """Cells unlike any in training, counted by column over all blocks of a file."""

    gaps: Counter[str] = field(default_factory=Counter)
    categories: Counter[str] = field(default_factory=Counter)

    def report(self) -> None:
        for counts, what in (
            (+self.gaps, "Imputed {} in columns that had none in training"),
            (+self.categories, "Found {} with a category unseen in training"),
        ):
            if counts:
                places = ", ".join(f"{quote(name)} ({times:,})" for name, times in counts.most_common(5))
                amount = count(counts.total(), "gap" if "Imputed" in what else "cell")
                warn(f"{what.format(amount)}: {places}{', ...' * (len(counts) > 5)}.")


def check_numbers(table: Table, place: int, gaps: set[str]) -> None:
    """Refuse the first word in a column of numbers."""
    text = table.texts.get(place)
    if text is None:
        return
    bad = text.mapped([level not in gaps and cells.number(level, table.decimal) is None for level in text.levels], bool)
    if bad.any():
        row = int(bad.argmax())
        cell = text.levels[text.codes[row]]
        remedy = (
            "pass --decimal"
            if cells.is_number(cell)
            else "name it with --missing, or pass --categorical or --ignore for the column"
        )
        raise DataError(f"{table.place(row, place)}: {quote(cell)} is not a number; mend it, or {remedy}")


def _markers(gaps: set[str], table: Table) -> list[float]:
    """Numbers that stand for a gap, such as -999."""
    return [value for gap in gaps if (value := cells.number(gap, table.decimal)) is not None]


def _fit_categories(column: Column, table: Table, place: int, gaps: set[str]) -> Column:
    present = {"" if level in gaps else level for level in table.text(place).counts()}
    where = f"{table.source}, column {quote(column.name)}"
    limits.check_count(where, len(present), limits.CATEGORIES, "categories", "leave it out with --ignore")
    if alike := cells.alike(sorted(present)):
        warn(f"{where}: {listing(alike, 8)} differ only in case; they are kept as separate categories.")
    return replace(column, levels=cells.distinct(present), gaps="" in present)


def fit_columns(schema: Schema, table: Table) -> Schema:
    """Add each input's categories, or the median that fills its gaps. The table is the schema's own."""
    gaps = {*cells.GAPS, *schema.missing}
    markers = _markers(gaps, table)
    sample = np.sort(table.numbers[:: max(1, len(table) // _SAMPLE)].T.copy(), axis=1)
    medians = (sample[:, (sample.shape[1] - 1) // 2].astype(float) + sample[:, sample.shape[1] // 2]) / 2
    complete = table.numbers.dtype == np.uint8 or not np.isnan(table.numbers.max())
    doubtful = np.zeros(len(medians), bool) if complete else np.isnan(table.numbers.max(0))
    columns = list(schema.columns)
    for place, column in enumerate(columns):
        if column.role == "categorical":
            columns[place] = _fit_categories(column, table, place, gaps)
        elif column.role in INPUT_ROLES:
            fill, holed = float(medians[place]), False
            if doubtful[place] or markers or not np.isfinite(fill):
                values = table.numbers[:, place]
                known = values[np.isfinite(values) & ~np.isin(values, markers)]
                fill, holed = float(np.median(known)) if len(known) else 0.0, len(known) < len(values)
            columns[place] = Column(column.name, column.role, column.reason, (), fill, holed)
    return replace(schema, columns=columns)


class Encoder:
    """Encodes one table for a schema, a slice of rows at a time, from any thread."""

    def __init__(self, schema: Schema, table: Table, missing: tuple[str, ...] = ()) -> None:
        self._table = table
        self._gaps = {*cells.GAPS, *schema.missing, *missing}
        self._markers = _markers(self._gaps, table) if schema.missing or missing else []
        places = schema.locate(table)
        self._numeric = [column for column in schema.inputs if column.role == "numeric"]
        self._places = np.array([places.get(column.name, -1) for column in self._numeric], np.intp)
        self._whole = np.array_equal(self._places, np.arange(len(table.names)))
        self._fills = np.array([column.fill for column in self._numeric])
        self._new = np.array([not column.gaps for column in self._numeric], bool)
        self.incomplete = np.zeros(len(table), bool)
        self.unseen = np.zeros(len(table), bool)
        self._found = Surprises()
        self._holes: dict[int, Array] = {}
        for place in sorted(table.texts.keys() & set(self._places.tolist())):
            check_numbers(table, place, self._gaps)
        self._codes = [self._categories(c, places.get(c.name)) for c in schema.inputs if c.role == "categorical"]
        self.width = len(schema.owners)

    def _categories(self, column: Column, place: int | None) -> tuple[Array, int]:
        """Each row's category or -1, and how many categories there are."""
        if place is None:
            return np.full(len(self._table), cells.match(["0"], column.levels)[0]), len(column.levels)
        text = self._table.text(place)
        levels = ["" if level in self._gaps else level for level in text.levels]
        codes = text.mapped(cells.match(levels, column.levels), np.int32)
        holes = text.mapped([not level for level in levels], bool) & (codes < 0)
        unseen = (codes < 0) & ~holes
        self.incomplete |= holes
        self.unseen |= unseen
        self._found.gaps[column.name] += int(holes.sum())
        self._found.categories[column.name] += int(unseen.sum())
        return codes, len(column.levels)

    def _filled(self, block: Array, rows: slice) -> Array:
        holes = np.isnan(block) | np.isin(block, self._markers)
        for row, column in np.argwhere(np.isinf(block) & ~holes)[:1]:
            where = self._table.place(rows.start + row, self._places[column])
            raise DataError(
                f"{where}: '{block[row, column]}' is not a finite number; mend it, or name it with --missing"
            )
        new = holes & self._new
        self.incomplete[rows] |= new.any(1)
        self._holes[rows.start] = new.sum(0)
        return np.where(holes, self._fills, block)

    def unfilled(self, rows: slice) -> Array:
        """As `block`, in float64 and with NaN for gaps in numeric columns."""
        block = self.block(rows).astype(np.float64)
        numbers = self._table.numbers[rows].take(self._places, axis=1)
        block[:, : len(self._places)][np.isnan(numbers) | np.isin(numbers, self._markers)] = np.nan
        return block

    def block(self, rows: slice) -> Array:
        block = self._table.numbers[rows]
        if not self._whole:
            block = block.take(self._places, axis=1)
            block[:, self._places < 0] = 0  # Only sparse tables lack columns.
        if self._markers or (block.dtype != np.uint8 and not np.isfinite(block).all()):
            block = self._filled(block, rows)
        if not self._codes:
            return np.require(block, requirements=["C", "W", "A"])
        out = np.zeros((len(block), self.width))
        out[:, : block.shape[1]], at = block, block.shape[1]
        for codes, size in self._codes:
            out[np.arange(len(out)), at + np.maximum(codes[rows], 0)] = 1
            out[codes[rows] < 0, at : at + size] = 1 / size  # Equally far from every category.
            at += size
        return out

    def tally(self, surprises: Surprises) -> None:
        """Add what this table held, once all its blocks are done."""
        surprises.gaps.update(self._found.gaps)
        surprises.categories.update(self._found.categories)
        if self._holes:
            counts = np.sum(list(self._holes.values()), axis=0).tolist()
            surprises.gaps.update(dict(zip((column.name for column in self._numeric), counts, strict=True)))
