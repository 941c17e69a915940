"""What one cell of text means: a gap, a number or a word."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal

GAPS = ("", "NA", "N/A", "NaN", "?", "nan", "n/a", "#N/A")

_PLAIN = re.compile(r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]{1,4})?|inf|infinity)", re.I)
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}([, '\u2019\xa0\u202f])[0-9]{3}(?:\1[0-9]{3})*(?:\.[0-9]*)?")
_WHOLE = re.compile(r"([+-]?[0-9]+)\.0+")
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


def are_plain(texts: Iterable[str]) -> bool:
    """Whether cells hold only the characters of numbers, so that none needs tidying or quoting."""
    return not "".join(texts).translate(_NUMERALS)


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


def fits(text: str, whole: bool) -> bool:
    """Whether a cell is empty, or a plain number that a typed column would give back unchanged."""
    return not text or bool(
        re.fullmatch(r"-?(0|[1-9][0-9]{0,17})" if whole else r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?(e[+-]?[0-9]+)?", text)
    )


def is_formula(text: str) -> bool:
    """Whether a spreadsheet would run this cell."""
    start = text.lstrip()[:1]
    return start in ("=", "@") or (start in ("+", "-") and any(mark in text for mark in "(|!"))


def quoted(text: str, separator: str = ",") -> str:
    """A cell for CSV output. One that a spreadsheet would run gets a leading apostrophe."""
    text = "'" + text if is_formula(text) else text
    return '"' + text.replace('"', '""') + '"' if any(mark in text for mark in separator + '";\t\r\n') else text


def tidy(text: str) -> str:
    """A cell without surrounding space or `quoted`'s apostrophe, and with accents composed."""
    text = text.strip()
    if text[:1] == "'" and is_formula(text[1:]):
        text = text[1:]
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def same(text: str) -> str:
    """What the spellings of one label or category share: 1.0 is 1, but 007 is not 7."""
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text


def _loosely(text: str) -> object:
    pointed = text.replace(",", ".")
    if _PLAIN.fullmatch(pointed):
        return Decimal(pointed)
    return text.lower() if text.lower() in ("true", "false") else text


def match(texts: Iterable[str], known: Sequence[str]) -> list[int]:
    """The place of each text among known ones, or -1.

    Another program may write +1 as 1, 007 as 7 or True as TRUE. Such a spelling counts where only
    one known text has that value.
    """
    exact = {same(text): place for place, text in enumerate(known)}
    loose: dict[object, int] = {}
    for place, text in enumerate(known):
        loose[_loosely(text)] = -1 if _loosely(text) in loose else place
    return [exact[same(text)] if same(text) in exact else loose.get(_loosely(text), -1) for text in texts]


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
