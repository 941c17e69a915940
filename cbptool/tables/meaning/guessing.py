"""What a column's cells say of its role."""

import re
from collections.abc import Mapping

import numpy as np

from cbptool.arrays import Array
from cbptool.tables import cells
from cbptool.tables.meaning import amounts, identifiers, times
from cbptool.tables.table import Table

Role = tuple[str, str]
"""A role and the reason for it."""

EMPTY: Role = ("ignored", "it is empty")
DATES: Role = ("ignored", "it holds dates")
NESTED: Role = ("ignored", "it holds lists or objects")
NUMBERS: Role = ("numeric", "numbers")
TEXT: Role = ("categorical", "text")

_FEW_VALUES = 10
_VOCABULARY = 3  # Beside so many words that recur, one that does not is just rare.
_TYPO_SHARE = 0.05  # If more of the cells are words, those are no typing errors.
_RARE_CODES = 0.2  # The most that numbers seen only once make up among codes.
_FEWEST_IDS = 8
# A column is free text if its distinct cells are more than this share of all. Phrases need a lower share than words.
_FREE_WORDS, _FREE_FEW_PHRASES, _FREE_MANY_PHRASES = 0.8, 0.5, 0.2
_MANY_PHRASES = 30
_SOME_LEVELS = 1000
_CODE = re.compile(r"[A-Za-z]{1,3}[-. ]?\d")
_LEAKS = {
    "id": ("id", "it holds row numbers or unique ids"),
    "clock": ("ignored", "it rises or falls steadily, as a timestamp does"),
    None: NUMBERS,
}


def _number_role(table: Table, column: int, values: Array) -> Role:
    if np.isnan(values[:64]).all() and np.isnan(values).all():
        return EMPTY
    # Floats would round 64-bit keys together.
    if table.kind(column) != "float" and np.count_nonzero(np.abs(values[:64]) >= 2**53) > min(len(values), 64) // 2:
        counts = table.text(column).counts()
        if all(cell.lstrip("-").isdecimal() for cell in counts if cell not in cells.GAPS):
            return _word_role(counts, len(table))
    return _LEAKS[identifiers.leak_in(table.names[column], values)]


def _time_role(moments: Array, layout: str) -> Role:
    *others, last = times.cycles_in(moments, layout) or [""]
    return ("time", f"its {', '.join(others)}{' and ' * bool(others)}{last}") if last else DATES


def _written_time_role(levels: list[str]) -> Role | None:
    """None unless most cells are dates or times."""
    some = times.some_of(levels)
    layouts = times.layouts_of(levels)
    if len(layouts) != 1:
        return ("ignored", "its dates could have the day or the month first") if layouts else None
    return _time_role(np.array([times.seconds(level, layouts[0]) for level in some]), layouts[0])


def holds_codes(counts: Mapping[str, int], words: Mapping[str, int]) -> bool:
    """Whether a column's words are codes such as V58, and its numbers recur as codes do."""
    numbers = [rows for cell, rows in counts.items() if cell not in words]
    are_codes = 2 * sum(bool(_CODE.match(word)) for word in words) > len(words)
    return are_codes and numbers.count(1) <= _RARE_CODES * sum(numbers)


def _are_categories(words: Mapping[str, int], filled: int) -> bool:
    """Whether words among numbers are meant as words: no typing errors, amounts or decimals with the other mark."""
    if any(map(cells.is_number, words)) or amounts.has_several_units(list(words)):
        return False
    recurring = [rows for rows in words.values() if rows > 1]
    is_vocabulary = len(recurring) >= _VOCABULARY and 2 * sum(recurring) > sum(words.values())
    return len(recurring) == len(words) or is_vocabulary or len(words) > max(_FEW_VALUES, _TYPO_SHARE * filled)


def _word_role(counts: Mapping[str, int], rows: int) -> Role:
    """For a column of words: an id, free text or categories."""
    filled, some = sum(counts.values()), list(counts)[:200]
    wordy = sum(cell.count(" ") for cell in some) >= 2 * len(some)  # Phrases, of three words on average.
    if len(counts) >= max(_FEWEST_IDS, rows - identifiers.allowed_exceptions(rows)) and not wordy:
        return "id", "every row has its own value"
    share = _FREE_WORDS if not wordy else _FREE_MANY_PHRASES if len(counts) > _MANY_PHRASES else _FREE_FEW_PHRASES
    if (filled >= identifiers.ENOUGH_ROWS or wordy) and len(counts) > max(5, share * filled):
        return "ignored", "it holds free text"
    return TEXT


def words_in(counts: Mapping[str, int], gaps: set[str], unit: amounts.Unit) -> dict[str, int]:
    return {cell: rows for cell, rows in counts.items() if cell not in gaps and unit.value(cell) is None}


def _text_role(table: Table, column: int, gaps: set[str]) -> Role:
    counts = {cell: rows for cell, rows in table.text(column).counts().items() if cell not in gaps}
    if role := _written_time_role(list(counts)):
        return role
    unit, some = amounts.unit_of(counts, gaps, table.decimal), list(counts)[:: len(counts) // _SOME_LEVELS + 1]
    if some and all(unit.value(cell) is None and not cells.is_number(cell) for cell in some):
        return NUMBERS if amounts.has_several_units(some) else _word_role(counts, len(table))
    if words := words_in(counts, gaps, unit):
        return _numbers_and_words_role(counts, words, unit, len(table))
    return _written_number_role(table, column, unit)


def _written_number_role(table: Table, column: int, unit: amounts.Unit) -> Role:
    if unit.pattern and not any(map(str.isupper, unit.pattern)):  # With capitals, it may be an id such as ORD 1001.
        return NUMBERS
    return _number_role(table, column, unit.values(table.text(column)) if unit.pattern else table.values(column))


def _numbers_and_words_role(counts: Mapping[str, int], words: Mapping[str, int], unit: amounts.Unit, rows: int) -> Role:
    """For a column of both numbers and words. Where the role is numeric, reading it will name the word in the way."""
    filled, numbers = sum(counts.values()), len(counts) - len(words)
    if unit.pattern and len(counts) <= _FEW_VALUES:
        return TEXT
    if 2 * sum(words.values()) > filled and numbers <= max(_FEW_VALUES, len(words)):
        return NUMBERS if amounts.has_several_units(list(words)) else _word_role(counts, rows)
    if not _are_categories(words, filled):
        return NUMBERS
    are_keys = len(words) > _FEW_VALUES and all(cell.isdecimal() for cell in counts if cell not in words)
    return role if are_keys and (role := _word_role(counts, rows)) != TEXT else ("hybrid", "numbers and words")


def guess(table: Table, column: int, gaps: set[str]) -> Role:
    name = table.names[column]
    if column in table.categories:
        return "categorical", "the file declares it so"
    if table.matrix:
        return NUMBERS
    if column in table.index:
        return "id", "it is the frame's index"
    if table.kind(column) == "nested":
        return NESTED
    if table.kind(column) == "time":
        return _time_role(table.values(column), times.ISO)
    role = (
        _text_role(table, column, gaps)
        if table.holds_text(column)
        else _number_role(table, column, table.values(column))
    )
    if role != EMPTY and (name.lower() == "id" or (column == 0 and name == "Unnamed: 0")):
        return "id", "it is named id" if name.lower() == "id" else "it is an unnamed index"
    return role
