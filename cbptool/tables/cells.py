"""What one cell of text means: a gap, a number or a word."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np

from cbptool.errors import DataError, quote

GAPS = ("", "NA", "N/A", "NaN", "?", "nan", "n/a", "#N/A")

_BOOLEANS = {"false": 0.0, "true": 1.0}
_PLAIN = re.compile(r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]{1,4})?|inf|infinity)", re.I | re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}([, '\u2019\xa0\u202f])[0-9]{3}(?:\1[0-9]{3})*(?:\.[0-9]*)?")
_WHOLE = re.compile(r"([+-]?[0-9]+)\.0+")
_CALL_OR_LINK = re.compile(r"[^\W\d][\w.]*\(|[|!]")  # A function call, or a link to a program or a sheet.
_KEY = re.compile(r"\n(?:0[0-9]|-?[0-9]{16,}\n)")
_NUMERALS = str.maketrans("", "", "0123456789+-.eE")
_SWAP_MARKS = str.maketrans(",.", ".,")


def _with_point(text: str) -> float | None:
    if _PLAIN.fullmatch(text):
        return float(text)
    grouped = _GROUPED.fullmatch(text)
    return float(text.replace(grouped[1], "")) if grouped else None


def number(text: str, decimal: str | None = ".") -> float | None:
    """A cell's value. With no known decimal mark, only a cell that one reading fits has one."""
    text = text.replace("\u2212", "-")
    if decimal is not None:
        return _with_point(text if decimal == "." else text.translate(_SWAP_MARKS))
    readings = {number(text, mark) for mark in ".,"} - {None}
    return readings.pop() if len(readings) == 1 else None


def value(text: str, decimal: str | None = ".") -> float | None:
    """A cell's value in a column of numbers, where true is 1 and false is 0."""
    found = number(text, decimal)
    return _BOOLEANS.get(text.lower()) if found is None else found


def are_booleans(levels: Sequence[str]) -> bool:
    return all(level.lower() in _BOOLEANS or level in GAPS for level in levels) and not set(levels) <= set(GAPS)


def are_plain(texts: Iterable[str]) -> bool:
    """Whether cells hold only the characters of numbers, so that none needs tidying or quoting."""
    return not "".join(texts).translate(_NUMERALS)


def hold_keys(texts: Iterable[str]) -> bool:
    """Whether some cell is a code such as 007, or has more digits than a float keeps."""
    return _KEY.search("\n" + "\n".join(texts) + "\n") is not None


def plain_numbers(texts: Sequence[str], decimal: str | None) -> list[float] | None:
    """The quick way for many cells; None unless each is a number as Python writes them."""
    try:
        return list(map(float, texts)) if decimal == "." and are_plain(texts) else None
    except ValueError:
        return None


def is_number(text: str) -> bool:
    return number(text) is not None or number(text, ",") is not None


def spell(value: float) -> str:
    """The shortest text for a number; a gap is empty."""
    return "" if math.isnan(value) else str(value).removesuffix(".0")


def is_null(cell: object) -> bool:
    """Whether an object is None, NaN, or the gap of pandas or NumPy."""
    if isinstance(cell, float | np.floating):
        return bool(cell != cell)
    return cell is None or (not isinstance(cell, str | list | dict | np.ndarray) and str(cell) in ("<NA>", "NaT"))


def written(cell: object) -> str:
    """Any object as a cell of text."""
    if isinstance(cell, float | np.floating):
        return spell(cell)  # type: ignore[arg-type]
    if not isinstance(cell, bytes):
        return "" if is_null(cell) else str(cell)
    try:
        return cell.decode()
    except UnicodeError:
        raise DataError(f"the bytes {quote(cell.decode('latin-1'))} are not UTF-8; store them as strings") from None


def is_formula(text: str) -> bool:
    """Whether a spreadsheet would run this cell."""
    start = text.lstrip()[:1]
    return start == "=" or (start in ("+", "-", "@") and _CALL_OR_LINK.search(text) is not None)


def guarded(text: str) -> str:
    """A cell that a spreadsheet would run gets a leading apostrophe."""
    return "'" + text if is_formula(text) else text


def in_quotes(text: str, separator: str = ",") -> str:
    """As CSV needs a cell, whichever separator its reader tries."""
    return '"' + text.replace('"', '""') + '"' if any(mark in text for mark in separator + '";\t\r\n') else text


def quoted(text: str, separator: str = ",") -> str:
    """A cell for CSV output."""
    return in_quotes(guarded(text), separator)


def tidy(text: str) -> str:
    """A cell without surrounding space or `guarded`'s apostrophe, and with accents composed."""
    text = text.strip()
    if text[:1] == "'" and is_formula(text[1:]):
        text = text[1:]
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def same(text: str) -> str:
    """What the spellings of one label or category share: 1.0 is 1 and TRUE is true, but 007 is not 7."""
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text.lower() if text.lower() in _BOOLEANS else text


def _value_or_text(text: str) -> object:
    """A key under which +1, 1.0, 1,0 and true are all equal."""
    pointed = text.replace(",", ".")
    if _PLAIN.fullmatch(pointed):
        return Decimal(pointed)
    return _BOOLEANS.get(text.lower(), text)


def match(texts: Iterable[str], known: Sequence[str]) -> list[int]:
    """The place of each text among known ones, or -1.

    Another program may write +1 as 1, 007 as 7 or true as 1. Such a spelling counts where only
    one known text has that value.
    """
    exact = {same(text): place for place, text in enumerate(known)}
    loose: dict[object, int] = {}
    for place, text in enumerate(known):
        loose[_value_or_text(text)] = -1 if _value_or_text(text) in loose else place
    return [exact[same(text)] if same(text) in exact else loose.get(_value_or_text(text), -1) for text in texts]


def distinct(texts: Iterable[str]) -> list[str]:
    """One spelling of each label or category: in numeric order if all are numbers."""
    spellings = {same(text): text for text in sorted(texts, key=len, reverse=True)}
    ordered = sorted(spellings.values())
    values = [number(text) for text in ordered]
    return ordered if None in values else [text for _, text in sorted(zip(values, ordered, strict=True))]


def alike(texts: Sequence[str]) -> list[str]:
    """Those that differ from another only in case."""
    folded = Counter(text.casefold() for text in texts)
    return [text for text in texts if folded[text.casefold()] > 1]
