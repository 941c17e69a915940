"""Finding a table's labels, weights and ids, and turning labels into class numbers."""

from collections.abc import Sequence

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError, UsageError, listing, quote
from cbptool.options.reading import ReadOptions
from cbptool.progress import warn
from cbptool.system import limits
from cbptool.tables import cells
from cbptool.tables.meaning import amounts
from cbptool.tables.schema import LABEL_NAMES, Finder, Schema
from cbptool.tables.table import Table, Text

EMPTY = -1

_SOME_ROWS = 2000
_FEW_NAMES = 20  # With more distinct values, labels such as 1.1 and 1.10 are numbers.
_STRAY_WORDS = 20  # Among measurements, at most one label in so many is a word.


def place_of(role: str, table: Table, schema: Schema, options: ReadOptions) -> int | None:
    """The label, id or weight column: the one that an option names, else the model's."""
    given, stored = getattr(options, role), schema.name_of(role)
    if given is not None:
        return Finder(table.names).require(given, f"--{role}", table.source)
    return None if stored is None else schema.locate(table).get(stored)


def _column(table: Table, schema: Schema, options: ReadOptions) -> int | None:
    """The place of the label column, unless the labels came apart from the table, or there are none."""
    if options.no_label or (table.labels is not None and options.label is None):
        return None
    place = place_of("label", table, schema, options)
    if place is None and not table.matrix and not (table.named and schema.named and schema.name_of("label")):
        spare = sorted(set(range(len(table.names))) - set(schema.locate(table).values()))
        named = [p for p in spare if table.names[p].lower() in LABEL_NAMES]
        place = named[0] if len(named) == 1 else spare[0] if len(spare) == 1 else None
    return place


def _as_written(table: Table, schema: Schema, options: ReadOptions) -> Text | None:
    place = _column(table, schema, options)
    return table.text(place) if place is not None else None if options.no_label else table.labels


def worded(table: Table, schema: Schema, options: ReadOptions) -> Text | None:
    """The labels as they are written, if any of them may be a word for a gap."""
    place = _column(table, schema, options)
    if place is not None and not table.holds_text(place) and not options.missing:
        return None
    text = _as_written(table, schema, options)
    if text is None or (text.kind != "text" and not options.missing):
        return None
    return None if {*cells.GAPS[1:], *options.missing}.isdisjoint(text.levels) else text


def find(table: Table, schema: Schema, options: ReadOptions) -> Text | None:
    """The labels. A word that stands for none is empty."""
    text = _as_written(table, schema, options)
    gaps = {*schema.label_gaps, *(word for word in options.missing if not cells.is_number(word))}
    if text is None or not gaps or gaps.isdisjoint(text.levels):
        return text
    return Text.tidied(text.codes, ["" if level in gaps else level for level in text.levels], text.kind)


def _with_unit(values: Array, text: Text, decimal: str | None) -> Array:
    """The values of a column whose cells may have a sign or a unit."""
    if text.kind != "text" or not np.isnan(values).any():
        return values
    unit = amounts.unit_of(text.counts(), cells.GAPS, decimal)
    return unit.values(text) if unit.pattern else values


def values_of(table: Table, place: int) -> Array:
    """A column as numbers, without their unit if they have one. NaN stands for a gap or a word."""
    values = table.values(place).astype(np.float64)
    return _with_unit(values, table.text(place), table.decimal) if table.kind(place) == "text" else values


def require(table: Table, schema: Schema, options: ReadOptions) -> Text:
    text = find(table, schema, options)
    if text is None:
        stored = schema.name_of("label")
        lacks = (
            f"lacks the label column {quote(stored)}"
            if stored and not options.no_label
            else "has no labels, which this needs"
        )
        raise DataError(f"{table.source} {lacks}; pass --label COL or --labels FILE")
    return text


def _with_words(table: Table, schema: Schema, options: ReadOptions) -> tuple[Array, Array]:
    """The labels as numbers with NaN for gaps and words, and the rows that have words."""
    place, gaps = _column(table, schema, options), {*cells.GAPS, *schema.missing, *options.missing}
    apart = require(table, schema, options) if place is None else None
    values = _with_unit(apart.numbers(), apart, ".") if apart else values_of(table, place or 0)
    odd = np.flatnonzero(~np.isfinite(values))
    if len(odd):
        text = require(table.take(odd), schema, options)
        odd = odd[text.mapped([level not in gaps for level in text.levels], bool)]
    markers = table.markers(gaps)
    return np.where(np.isin(values, markers), np.nan, values), odd


def _are_names(values: Array, table: Table, schema: Schema, options: ReadOptions) -> bool:
    """Whether the labels have few values, and some of those have several spellings."""
    some = slice(None, None, len(table) // _SOME_ROWS + 1)
    levels = len(np.unique(values[some][np.isfinite(values[some])]))
    if levels > _FEW_NAMES:
        return False
    text = require(table.take(some), schema, options)
    return len({cells.same(label) for label in text.counts() if cells.is_number(label)}) > levels


def measurements(table: Table, schema: Schema, options: ReadOptions) -> Array | None:
    """The labels as numbers, unless more than a stray few are words, or they are names such as 1.1 and 1.10."""
    values, words = _with_words(table, schema, options)
    if _STRAY_WORDS * len(words) > len(values) or not np.isfinite(values).any():
        return None
    return None if _are_names(values, table, schema, options) else values


def numbers(table: Table, schema: Schema, options: ReadOptions) -> Array:
    """The labels as numbers, with NaN for a gap. A word is refused."""
    values, words = _with_words(table, schema, options)
    for row in words[:1]:
        [cell] = require(table.take(words[:1]), schema, options).cells()
        raise DataError(
            f"{table.place(row)}: the label {quote(cell)} is not a finite number; mend it, name it with --missing,"
            " or pass --task classes"
        )
    return values


def wanted_classes(options: ReadOptions, known: Sequence[str] = ()) -> list[str]:
    """The names in --classes. One with a comma counts whole if there is such a class."""
    return [cells.tidy(part) for name in options.classes for part in ([name] if name in known else name.split(","))]


def chosen(text: Text, options: ReadOptions) -> Array:
    """Which rows --classes keeps."""
    wanted = wanted_classes(options, text.levels)
    places = set(cells.match(wanted, text.levels)) - {-1}
    keys = {cells.same(text.levels[place]) for place in places}
    return text.mapped([not wanted or cells.same(level) in keys for level in text.levels], bool)


def check_wanted(options: ReadOptions, present: Sequence[str], source: str) -> None:
    wanted = wanted_classes(options, present)
    absent = [name for name, place in zip(wanted, cells.match(wanted, present), strict=True) if place < 0]
    if absent:
        raise UsageError(f"--classes: {source} has no class {listing(absent)}; it has {listing(present, 10)}")


def classes_of(text: Text, source: str) -> list[str]:
    present = text.counts().keys() - {""}
    limits.check_count(source, len(present), limits.CLASSES, "classes", "check that --label names the class column")
    classes = cells.distinct(present)
    if alike := cells.alike(classes):
        warn(f"The labels {listing(alike, 8)} differ only in case; they are kept as separate classes.")
    return classes


def numbered(text: Text, classes: Sequence[str]) -> tuple[Array, list[str]]:
    """Each row's class or EMPTY. Labels that are no class are numbered on, and returned too."""
    places = dict(zip(text.levels, cells.match(text.levels, classes), strict=True))
    unknown = cells.distinct(level for level in text.counts() if level and places[level] < 0)
    extra = {cells.same(name): len(classes) + place for place, name in enumerate(unknown)}
    codes = [places[level] if places[level] >= 0 else extra.get(cells.same(level), EMPTY) for level in text.levels]
    return text.mapped(codes, np.int32), unknown


def weights_of(table: Table, schema: Schema, options: ReadOptions) -> Array | None:
    place = place_of("weight", table, schema, options) if table.weights is None else None
    if place is not None:
        table.check_numbers(np.array([place]), set(cells.GAPS))
    elif table.weights is None and schema.name_of("weight"):
        warn(f"{table.source} lacks the weight column {quote(schema.name_of('weight'))}; all rows count the same.")
    weights = table.weights if place is None else table.values(place).astype(np.float64)
    if weights is not None:
        for row in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))[:1]:
            raise DataError(f"{table.place(row, place)}: a weight must be a number of at least 0, not {weights[row]}")
        if not weights.any():
            raise DataError(f"{table.source}: every weight is zero; some must be positive")
    return weights
