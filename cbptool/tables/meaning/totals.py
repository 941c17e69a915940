"""A row of totals below a table."""

import numpy as np

from cbptool.arrays import Array
from cbptool.tables import cells
from cbptool.tables.table import Table

_LEAST_ROWS, _FIRST_ROWS, _FIRST_CELLS = 20, 1000, 1 << 18
_OTHER_COLUMNS = 2  # An id or a label may hold a number that is no sum.
_SLACK_OF_TOTAL, _SLACK_OF_CELL = 0.002, 0.05  # For rounding: shares of the total, and of an average cell.


def _ending_in_numbers(table: Table) -> Array:
    """Columns of words are not worth reading as numbers."""
    end, every = table.take(slice(-1, None)), np.arange(len(table.names))
    if table.matrix:
        return every
    return every[[not end.holds_text(p) or cells.is_number(end.text(p).cells()[0]) for p in every.tolist()]]


def ends_in_totals(table: Table) -> bool:
    """Whether the last row sums the others, as far as their rounding lets it."""
    if len(table) <= _LEAST_ROWS:
        return False
    every = _ending_in_numbers(table)
    if not len(every):
        return False
    last = table.block(slice(len(table) - 1, None), every)[0].astype(np.float64)
    first = table.block(slice(min(len(table) - 1, _FIRST_ROWS, _FIRST_CELLS // len(every) + _LEAST_ROWS)), every)
    stands_out = np.abs(last) / 2 > np.fmax.reduce(np.abs(first))
    if not stands_out.any():
        return False
    sums = others = 0
    for place in np.flatnonzero(np.isfinite(last)).tolist():
        values = table.values(every[place])[:-1].astype(np.float64)
        with np.errstate(over="ignore", invalid="ignore"):
            slack = _SLACK_OF_TOTAL * abs(last[place]) + _SLACK_OF_CELL * np.nansum(np.abs(values)) / len(values)
            is_sum = abs(np.nansum(values) - last[place]) <= slack < np.inf
        sums, others = sums + (is_sum and stands_out[place]), others + (not is_sum)
        if others > _OTHER_COLUMNS:
            return False
    return bool(sums > others)
