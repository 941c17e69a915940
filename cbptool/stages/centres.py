"""Reading the centres that --from names."""

import os
from typing import Any

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError, count
from cbptool.features.preprocessing import Preprocessing
from cbptool.features.steps import Shift
from cbptool.options.reading import ReadOptions
from cbptool.system import limits
from cbptool.tables.dataset import Dataset
from cbptool.tables.schema import Request
from cbptool.tables.table import Table


def _has_shares(table: Table, preprocessing: Preprocessing) -> bool:
    """Whether every column of categories comes as a column `name=category` for each, and all numbers are there."""
    encoding, names = preprocessing.encoding, set(table.names)
    shared = {name for name, levels in encoding.levels.items() if any(f"{name}={own}" in names for own in levels)}
    needed = {column.name for column in encoding.schema.inputs if column.role != "time"}
    return bool(shared - names) and needed <= names | shared


def _from_shares(table: Table, preprocessing: Preprocessing) -> tuple[Array, Array]:
    """The centres, and which have a gap. An indicator that the table lacks is 0; any other feature is at its mean."""
    encoding, places = preprocessing.encoding, {name: place for place, name in enumerate(table.names)}
    shift = next(step for step in preprocessing.steps if isinstance(step, Shift))
    encoded = np.tile(shift.undo(np.zeros((1, len(shift.kept)))) * (encoding.sizes == 0), (len(table), 1))
    for feature, name in enumerate(encoding.names):
        if name in places:
            encoded[:, feature] = table.values(places[name])
    return preprocessing.scaled(np.nan_to_num(encoded)), ~np.isfinite(encoded).all(1)


def given_centres(source: Any, preprocessing: Preprocessing) -> Array:
    """Centres in the data's own units. Categories come by name, or as a share in a column for each."""
    schema = preprocessing.schema
    if isinstance(source, str | os.PathLike):
        source = Dataset.read(source, Request(ReadOptions(), schema))
    table = (source if isinstance(source, Dataset) else Dataset.from_arrays(source)).table
    if not len(table):
        raise DataError(f"--from: {table.source} has no centres")
    limits.check_count(table.source, len(table), limits.UNITS, "centres")
    if not table.named and len(table.names) != len(schema.inputs):
        raise DataError(
            f"--from: {table.source} has {count(len(table.names), 'column')}, and the data has {len(schema.inputs):,}"
        )
    if _has_shares(table, preprocessing):
        centres, incomplete = _from_shares(table, preprocessing)
    else:
        flow, inputs = preprocessing.flow(table)
        centres, incomplete = flow.whole(), inputs.incomplete
    if incomplete.any():
        raise DataError(f"--from: {table.place(int(incomplete.argmax()))} has a gap; centres must be complete")
    return centres
