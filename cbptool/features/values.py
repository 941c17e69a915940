"""Rows as people see them: one true value for each input column, whatever features are made of it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.features.encoders.base import Inputs
from cbptool.features.encoders.categories import Categories
from cbptool.features.encoders.numbers import Numbers
from cbptool.features.encoders.times import Times
from cbptool.features.encoding import Encoding
from cbptool.tables.table import Table

UNSEEN, GAP = -1, -2


class Values(NamedTuple):
    """Columns of dates are in neither part."""

    numeric: Sequence[str]
    numbers: Array  # (rows, numeric) float64: never filled or clipped; NaN for a gap
    categorical: Sequence[str]
    codes: Array  # (rows, categorical): the place in `Encoding.levels`, or UNSEEN, or GAP


def _codes(encoder: Categories, inputs: Inputs) -> Array:
    codes = encoder.codes(inputs)
    if encoder.column not in inputs.places:
        return codes
    text = inputs.table.text(inputs.places[encoder.column])
    gaps = text.mapped([level in inputs.gaps for level in text.levels], bool)
    named = np.array([*map(bool, encoder.levels), False])[codes]
    return np.where(gaps & ~named, GAP, codes)


def values_of(encoding: Encoding, table: Table, missing: Sequence[str] = ()) -> Values:
    inputs, every = Inputs(encoding.schema, table, missing), slice(0, len(table))
    numeric = [e for e in encoding.encoders if isinstance(e, Numbers) and not isinstance(e, Times)]
    numeric = [replace(encoder.unfilled(), marked=()) for encoder in numeric]
    categorical = [encoder for encoder in encoding.encoders if isinstance(encoder, Categories)]
    return Values(
        [name for encoder in numeric for name in encoder.columns],
        np.column_stack([np.zeros((len(table), 0)), *(encoder.encode(inputs)(every) for encoder in numeric)]),
        [encoder.column for encoder in categorical],
        np.column_stack([np.zeros((len(table), 0), np.int32), *(_codes(encoder, inputs) for encoder in categorical)]),
    )
