"""Words such as NA in the label column, which may be a class or may stand for no label."""

from collections.abc import Sequence
from statistics import mean

from cbptool.errors import DataError, count, quote
from cbptool.options.reading import ReadOptions
from cbptool.progress import warn
from cbptool.tables import cells
from cbptool.tables.table import Table, Text

_RARE_SHARE, _RARE_SIZE = 0.2, 0.6  # Of all rows, and of the mean class.


def _is_a_gap_among_numbers(word: str, table: Table, numeric: Sequence[int]) -> bool:
    return word in table.gap_words or any(table.holds_text(p) and word in table.text(p).counts() for p in numeric)


def gap_words(labels: Text, table: Table, numeric: Sequence[int], options: ReadOptions, needed: bool) -> list[str]:
    """The labels that stand for none. `numeric` has the places of the input columns of numbers."""
    counts = {label: rows for label, rows in labels.counts().items() if label}
    others = {label: rows for label, rows in counts.items() if label not in cells.GAPS and label not in options.missing}
    # --missing 0 is about the inputs where 0 is one of two classes.
    words = [word for word in options.missing if word in counts and (len(others) > 1 or not cells.is_number(word))]
    wanted = {part for name in options.classes for part in name.split(",")}
    for word in (word for word in cells.GAPS if word in counts and word not in (*words, *wanted) and others):
        is_gap = _is_a_gap_among_numbers(word, table, numeric)
        is_rare = counts[word] < min(_RARE_SHARE * len(table), _RARE_SIZE * mean(others.values()))
        if all(map(cells.is_number, others)) or (is_gap and is_rare):
            words.append(word)
        elif is_gap and needed and not wanted:
            raise DataError(
                f"{table.source}: {count(counts[word], 'row')} have the label {quote(word)}, which is a gap in other"
                f" columns; pass --missing {quote(word)} to skip them, or list it in --classes to learn it"
            )
        elif needed and not wanted:
            warn(f"The label {quote(word)} is taken as a class; --missing {quote(word)} skips its rows instead.")
    return words
