"""Which encoders a table's columns get."""

from dataclasses import replace

import numpy as np

from cbptool.errors import listing
from cbptool.features import constants
from cbptool.features.encoders.amounts import Amounts
from cbptool.features.encoders.base import Encoder, Inputs
from cbptool.features.encoders.categories import OneHot, Ordinal, levels_of
from cbptool.features.encoders.many_levels import ManyLevels
from cbptool.features.encoders.numbers import Numbers
from cbptool.features.encoders.times import Times
from cbptool.progress import note
from cbptool.tables import cells
from cbptool.tables.meaning import amounts, guessing, times
from cbptool.tables.schema import Column


def _categories(inputs: Inputs, column: str, compact: bool, unit: str | None = None) -> Encoder:
    levels = levels_of(inputs, column, unit)
    if compact:
        return Ordinal(column, levels, unit)
    if len(levels) <= constants.FEW_LEVELS:
        return OneHot(column, levels, unit)
    return ManyLevels(column, levels, unit).fit(inputs)


def _from_text(inputs: Inputs, column: Column, compact: bool) -> list[Encoder]:
    """For a column that is no plain category. None are needed if its cells are plain numbers."""
    table, name = inputs.table, column.name
    if table.kind(inputs.places[name]) == "time":
        return [Times.of(inputs, name, times.ISO, column.role != "time", not compact)]
    counts = table.text(inputs.places[name]).counts()
    unit = amounts.unit_of(counts, inputs.gaps, table.decimal)
    words = guessing.words_in(counts, inputs.gaps, unit) if column.role != "time" else counts
    number = Amounts([name], filled=not compact, unit=unit.pattern, decimal=unit.decimal if unit.pattern else None)
    if column.role == "hybrid":
        values = replace(replace(number, words=True).fit(inputs, marks=False), gaps=[True])
        return [
            values,
            _categories(inputs, name, compact, None if guessing.holds_codes(counts, words) else unit.pattern),
        ]
    layouts = times.layouts_of([word for word in words if word not in inputs.gaps])
    if column.role == "time" or (len(layouts) == 1 and 2 * len(words) > len(counts)):
        return [Times.of(inputs, name, (layouts or [times.ISO])[0], column.role != "time", not compact)]
    if unit.pattern:
        return [number.fit(inputs, marks=not compact)]
    # Of several words, a slip is the one to name.
    table.check_numbers(np.array([inputs.places[name]]), inputs.gaps | {word for word in words if words[word] > 1})
    return []


def _announce_sentinels(encoders: list[Encoder]) -> None:
    found = {name: own for e in encoders if isinstance(e, Numbers) for name, own in e.sentinels.items()}
    if found:
        values = " and ".join(map(cells.spell, sorted({value for own in found.values() for value in own})[:4]))
        note(f"Taking {values} as a gap in {listing(found)}: it recurs, far from all other values.")


def encoders_for(inputs: Inputs, compact: bool, pixels: bool) -> list[Encoder]:
    """First all plain numbers, and then the other columns in their order."""
    plain, others = list[str](), list[Encoder]()
    for column in inputs.schema.inputs:
        if column.role == "categorical":
            others.append(_categories(inputs, column.name, compact))
        elif column.role == "numeric" and not inputs.table.holds_text(inputs.places[column.name]):
            plain.append(column.name)
        elif own := _from_text(inputs, column, compact):
            others += own
        else:
            plain.append(column.name)
    encoders = [Numbers(plain, filled=not compact).fit(inputs, not (compact or pixels)), *others] if plain else others
    _announce_sentinels(encoders)
    return encoders
