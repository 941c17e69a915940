"""Rows that are exact copies. They stay on one side of any split, or a model would be judged on rows that it knows."""

import numpy as np

from cbptool.arrays import Array
from cbptool.tables.schema import Schema
from cbptool.tables.table import Table

_BLOCK_CELLS = 1 << 18
_FIRST_COLUMNS = 3  # In most tables of measurements, these alone tell all rows apart.
_BEYOND_CHANCE = 8  # Columns that go together give up to about so many times the copies of independent ones.
_COMMON_SHARE, _COMMON_TIMES = 0.02, 10  # Past both, a row is a common state, such as all zeros, and no copy.
_PAIRS, _PAIR_CELLS = 4096, 1 << 19


def _comparable(table: Table, places: Array, rows: slice, codes: dict[int, Array]) -> Array:
    """Numbers that are equal where the cells are, and so are their bits."""
    block = table.block(rows, places)
    if block.dtype == np.uint8 and not codes:
        return block
    block = np.add(block, 0.0, dtype=np.float64, order="C")  # Makes -0 into 0.
    block[np.isnan(block)] = np.nan
    for column, own in codes.items():
        block[:, column] = own[rows]
    return np.asarray(block)


def _text_codes(table: Table, places: Array) -> dict[int, Array]:
    apart = [(column, place) for column, place in enumerate(places.tolist()) if place in table.columns]
    return {column: table.text(place).codes for column, place in apart if table.kind(place) == "text"}


def _hashes(table: Table, places: Array) -> Array:
    factors = np.random.default_rng(0).integers(2**63, size=len(places), dtype=np.uint64) * np.uint64(2) + np.uint64(1)
    hashes, size = np.empty(len(table), np.uint64), max(16, _BLOCK_CELLS // len(places))
    codes = _text_codes(table, places)
    for first in range(0, len(table), size):
        block = _comparable(table, places, slice(first, first + size), codes)
        if block.dtype == np.uint8 and len(places) % 8:
            block = np.pad(block, ((0, 0), (0, -len(places) % 8)))
        words = np.ascontiguousarray(block).view(np.uint64)
        hashes[first : first + size] = (words ^ (words >> np.uint64(32))) @ factors[: words.shape[1]]
    return hashes


def _all_differ(hashes: Array) -> bool:
    ordered = np.sort(hashes)
    return bool((ordered[1:] != ordered[:-1]).all())


def _first_with_key(keys: Array) -> Array:
    """For each row, the first one with its key."""
    order = np.argsort(keys)
    ordered = keys[order]
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    firsts = np.empty_like(order)
    firsts[order] = np.repeat(np.minimum.reduceat(order, starts), np.diff(starts, append=len(keys)))
    return firsts


def _numbered(firsts: Array) -> Array:
    return np.asarray((np.cumsum(firsts == np.arange(len(firsts))) - 1)[firsts])


def _chance_of_a_match(table: Table, places: Array) -> float:
    """That two rows agree in every column, were the columns independent."""
    pairs = int(np.clip(_PAIR_CELLS // len(places), 64, _PAIRS))
    some = table.take(np.random.default_rng(0).integers(len(table), size=2 * pairs))
    cells = _comparable(some, places, slice(None), _text_codes(some, places))
    left, right = cells[:pairs], cells[pairs:]
    return float(np.prod(np.mean((left == right) | (np.isnan(left) & np.isnan(right)), axis=0)))


def numbered(keys: Array) -> Array:
    """Each row's group, numbered by first occurrence, so that how the keys are written changes nothing."""
    return _numbered(_first_with_key(keys))


def groups_of(table: Table, schema: Schema) -> Array | None:
    """Each row's group of copies. None if no inputs repeat, or so few rows are possible that they must."""
    located = schema.locate(table)
    places = np.array([located[column.name] for column in schema.inputs if column.name in located])
    if not len(places) or (len(places) > _FIRST_COLUMNS and _all_differ(_hashes(table, places[:_FIRST_COLUMNS]))):
        return None
    hashes = _hashes(table, places)
    if _all_differ(hashes):
        return None
    by_chance = _BEYOND_CHANCE * _chance_of_a_match(table, places)
    if by_chance >= 1:
        return None
    firsts, rows = _first_with_key(hashes), len(table)
    sizes = np.bincount(firsts, minlength=rows)
    if np.dot(sizes, sizes - 1.0) <= by_chance * rows * (rows - 1):
        return None
    common = sizes > max(_COMMON_SHARE * rows, _COMMON_TIMES * np.median(sizes[sizes > 0]))
    groups = _numbered(np.where(common[firsts], np.arange(rows), firsts))
    return groups if groups.max() + 1 < rows else None
