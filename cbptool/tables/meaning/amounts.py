"""Numbers that are written with a sign or a unit, such as 12%, $1,250.00 or 36 months."""

import math
import re
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from cbptool.arrays import Array
from cbptool.tables import cells
from cbptool.tables.table import Text

_CURRENCY = r"[A-Z]{0,2}[$¢£¥₹₩₪₫₱₴₺₽€]"
_WORD = r"(?:[^\W\d_]|[°/²³])+\.?"
_AMOUNT = re.compile(
    rf"(?P<minus>[-+\u2212]?)(?P<before>{_CURRENCY}|[A-Z]{{3}}(?=\s)|)\s?"
    r"(?P<number>[-+\u2212]?[.,]?\d(?:[\d.,'\u2019\s]*\d)?)"
    rf"\s?(?P<after>[%‰]|{_CURRENCY}|{_WORD}(?: {_WORD})?|)"
)
_LONGEST = 48
_SOME_LEVELS = 1000
_FEW_UNITS, _FEW_VALUES = 2, 20


def _parts(text: str) -> tuple[str, str] | None:
    """A cell's number as text, and its unit with # for the number. Accountants put a loss in brackets."""
    is_loss = text[:1] == "(" and text[-1:] == ")"
    found = _AMOUNT.fullmatch(text[1:-1] if is_loss else text) if len(text) <= _LONGEST else None
    if found is None or not (found["before"] or found["after"]):
        return None
    after = found["after"].removesuffix("s") if len(found["after"]) > 2 else found["after"]  # 1 month, 2 months
    return "-" * is_loss + found["minus"] + found["number"], f"{found['before']}#{after}"


def has_several_units(words: Sequence[str]) -> bool:
    """Whether most are amounts in a few units, such as kg and lb, and not codes such as 1234AB."""
    patterns = Counter(parts[1] for word in words if (parts := _parts(word)))
    return 2 * sum(times for _, times in patterns.most_common(_FEW_UNITS)) > max(len(words), _FEW_VALUES)


class Unit(NamedTuple):
    """How the numbers of one column are written."""

    pattern: str = ""  # Such as $# or #%; empty for plain numbers.
    decimal: str | None = "."

    def value(self, text: str) -> float | None:
        """That of a cell in this unit, or of a plain number. 12% is 12."""
        parts = _parts(text) if self.pattern else None
        if parts is None:
            return cells.number(text, self.decimal)
        return cells.number(parts[0], self.decimal) if parts[1] == self.pattern else None

    def values(self, text: Text) -> Array:
        """NaN stands for a gap or a word."""
        return text.mapped([math.nan if (value := self.value(level)) is None else value for level in text.levels])


def unit_of(counts: Mapping[str, int], gaps: Container[str], decimal: str | None) -> Unit:
    """The unit that most of a column's cells have, if any, and the decimal mark that reads them."""
    levels = [level for level in counts if level not in gaps and level != "0"]
    some = {level: _parts(level) for level in levels[:: len(levels) // _SOME_LEVELS + 1]}
    patterns = Counter(parts[1] for parts in some.values() if parts)
    if not patterns or 2 * patterns.most_common(1)[0][1] <= len(some):
        return Unit("", decimal)
    pattern = patterns.most_common(1)[0][0]
    # The file's plain numbers may not tell the mark. If either reads every cell, only the unambiguous ones count.
    read = {mark: sum(Unit(pattern, mark).value(level) is not None for level in some) for mark in ".,"}
    return Unit(pattern, decimal if read["."] == read[","] else max(read, key=read.__getitem__))
