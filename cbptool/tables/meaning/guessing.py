"""What a column's cells say of its role."""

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
NUMBERS: Role = ("numeric", "numbers")
TEXT: Role = ("categorical", "text")

_FEW_VALUES, _FLOAT_DIGITS = 10, 15
_CODE_WORDS = 3  # With so many words that recur, a column holds codes, and a word that does not is just a rare one.
_LEAKS = {
    "id": ("id", "it holds row numbers or unique ids"),
    "clock": ("ignored", "it rises or falls steadily, as a timestamp does"),
    None: NUMBERS,
}


def _number_role(name: str, values: Array) -> Role:
    if np.isnan(values[:64]).all() and np.isnan(values).all():
        return EMPTY
    return _LEAKS[identifiers.leak_in(name, values)]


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


def holds_codes(words: Mapping[str, int]) -> bool:
    """Whether a column's words are codes such as V58, and so its numbers are too."""
    recurring = [times for times in words.values() if times > 1]
    return len(recurring) >= _CODE_WORDS and 2 * sum(recurring) > sum(words.values())


def _has_only_meant_words(words: Mapping[str, int]) -> bool:
    """Not slips, numbers with the other decimal mark, or amounts in several units."""
    if any(map(cells.is_number, words)) or sum(map(amounts.is_amount, words)) > _FEW_VALUES:
        return False
    return holds_codes(words) or min(words.values()) > 1


def _word_role(counts: Mapping[str, int], rows: int) -> Role:
    filled, some = sum(counts.values()), list(counts)[:200]
    wordy = sum(cell.count(" ") for cell in some) >= 2 * len(some)
    if len(counts) >= max(8, rows - identifiers.blemishes(rows)) and not wordy:
        return "id", "every row has its own value"
    share = 0.8 if not wordy else 0.2 if len(counts) > 30 else 0.5
    if (filled >= identifiers.ENOUGH_ROWS or wordy) and len(counts) > max(5, share * filled):
        return "ignored", "it holds free text"
    return TEXT


def words_in(counts: Mapping[str, int], gaps: set[str], unit: amounts.Unit) -> dict[str, int]:
    return {cell: times for cell, times in counts.items() if cell not in gaps and unit.value(cell) is None}


def _text_role(table: Table, column: int, gaps: set[str]) -> Role:
    counts = {cell: times for cell, times in table.text(column).counts().items() if cell not in gaps}
    if role := _written_time_role(list(counts)):
        return role
    unit = amounts.unit_of(counts, gaps, table.decimal)
    words = words_in(counts, gaps, unit)
    if not words:
        if (
            all(len(cell) > _FLOAT_DIGITS and cell.isdecimal() for cell in counts) and counts
        ):  # Keys, which no float holds.
            return _word_role(counts, len(table))
        return NUMBERS if unit.pattern else _number_role(table.names[column], table.values(column))
    numbers, some = len(counts) - len(words), list(words)[:200]
    has_amounts = len(words) > _FEW_VALUES and 2 * sum(map(amounts.is_amount, some)) > len(some)
    if unit.pattern and len(counts) <= _FEW_VALUES:
        return TEXT
    if 2 * sum(words.values()) <= sum(counts.values()) or numbers > max(_FEW_VALUES, len(words)):
        # Reading it as numbers will name the word that is in the way.
        return ("hybrid", "numbers and words") if _has_only_meant_words(words) else NUMBERS
    return NUMBERS if has_amounts and not holds_codes(words) else _word_role(counts, len(table))


def guess(table: Table, column: int, gaps: set[str]) -> Role:
    name = table.names[column]
    if column in table.categories:
        return "categorical", "the file declares it so"
    if table.matrix:
        return NUMBERS
    if column in table.index:
        return "id", "it is the frame's index"
    if table.kind(column) == "nested":
        return "ignored", "it holds lists or objects"
    if table.kind(column) == "time":
        return _time_role(table.values(column), times.ISO)
    role = _text_role(table, column, gaps) if table.holds_text(column) else _number_role(name, table.values(column))
    if role != EMPTY and (name.lower() == "id" or (column == 0 and name == "Unnamed: 0")):
        return "id", "it is named id" if name.lower() == "id" else "it is an unnamed index"
    return role
