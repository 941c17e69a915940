"""From a data set to training rows: by fitting the preprocessing, or under a model's."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError, count, quote
from cbptool.features import constants, scaling
from cbptool.features.encoders.base import Labels, Surprises
from cbptool.features.encoding import Encoding
from cbptool.features.preprocessing import Flow, Preprocessing
from cbptool.kernels.columns import columns
from cbptool.learning import held_out
from cbptool.learning.rows import Origin, Rows
from cbptool.learning.target import Target
from cbptool.options.stages import PrepareOptions
from cbptool.progress import note, warn
from cbptool.stages import targets
from cbptool.tables import copies, labels, roles
from cbptool.tables.dataset import Dataset
from cbptool.tables.schema import Schema

_LONE_AMONG = 100


class Usable(NamedTuple):
    """The rows of a data set that can be learned from."""

    data: Dataset
    y: Array
    weights: Array  # With a mean of 1.
    target: Target | None
    groups: Array | None  # Rows of one group stay on one side of any split.

    @property
    def labels(self) -> Labels | None:
        """For encoders. Their folds follow from the rows alone, so every stage of a pipe has the same."""
        if self.target is None:
            return None
        return Labels(self.y, cache(lambda: held_out.folds(self.y, self.groups, constants.FOLDS, 0)))

    def rows(self, x: Array, flow: Flow) -> Rows:
        origin = Origin(self.data.table, record_of(self.data, flow))
        return Rows(x, self.y, self.weights, self.target, self.groups, origin)


def groups_of(data: Dataset, schema: Schema) -> Array | None:
    """Those of --group, or else those of exact copies."""
    return copies.groups_of(data.table, schema) if data.groups is None else copies.numbered(data.groups)


def hash_of(flow: Flow) -> int:
    """Recognises encoded rows in any order; the hashes of a file's blocks add up to the file's."""
    return sum(replace(flow, steps=()).map(lambda _, block: columns.hash_rows(block)))


def fingerprint(hashed: int) -> str:
    return f"{hashed % 2**64:016x}"


def record_of(data: Dataset, flow: Flow) -> dict[str, Any]:
    """What the history says of the rows that a stage was given."""
    recorded = data.options.recorded()
    given = {name: recorded[name] for name in data.options.non_default()}
    return {"file": data.table.source, "rows": len(data), "fingerprint": fingerprint(hash_of(flow)), "options": given}


def _warn_of_lone_rows(data: Dataset, y: Array, classes: Sequence[str]) -> None:
    """A class of one row among many is more often a slip, such as a second header, than a class."""
    lone = np.flatnonzero(np.bincount(y) == 1)
    if len(lone) and len(y) >= _LONE_AMONG:
        more = f", and so {'does' if len(lone) == 2 else 'do'} {len(lone) - 1:,} more" * (len(lone) > 1)
        place = data.table.place(int(np.argmax(y == lone[0])))
        warn(f"The class {quote(classes[lone[0]])} has only one row, at {place}{more}; check that it is no slip.")


def _announce_label(schema: Schema, found: Usable) -> None:
    table = found.data.table
    for place, column in (both for both in enumerate(schema.columns) if both[1].role == "label"):
        name, reason = quote(column.name), "" if column.reason == "--label" else f" ({column.reason})"
        if found.target:
            note(f"Learning {name}{reason} from {count(len(schema.inputs), 'column')} of {count(len(found.y), 'row')}.")
        elif reason and found.data.roles is None:
            is_doubtful = column.reason == roles.LAST_COLUMN and np.isfinite(table.values(place)).any()
            (warn if is_doubtful else note)(f"Column {name} is left out as the label{reason}; --no-label keeps it.")


def usable(data: Dataset, schema: Schema, supervised: bool, known: Target | None = None) -> Usable:
    """Without a row of totals, and rows of other classes, of no weight or, if supervised, of no label."""
    data = data.without_totals()
    weights = labels.weights_of(data.table, schema, data.options)
    kept = np.ones(len(data), bool) if weights is None else weights > 0
    found = targets.labels_of(data, schema, known, kept) if supervised or data.options.classes else None
    kept = found.kept if found else kept
    if not kept.any():
        raise DataError(f"{data.table.source} has no rows to use")
    weights = np.ones(int(kept.sum())) if weights is None else weights[kept] / weights[kept].mean()
    data = data if kept.all() else data.take(np.flatnonzero(kept))
    if found and supervised:
        if known is None and found.target.names:
            _warn_of_lone_rows(data, found.y, found.target.names)
        return Usable(data, found.y, weights, found.target, groups_of(data, schema))
    return Usable(data, np.zeros(len(data), np.int32), weights, None, None)


def fitted(data: Dataset, options: PrepareOptions, supervised: bool, mix: bool = True) -> tuple[Preprocessing, Rows]:
    """For a first stage, which fits the preprocessing."""
    schema = data.schema(supervised)
    found = usable(data, schema, supervised)
    _announce_label(schema, found)
    table, teacher = found.data.table, found.labels
    encoding = Encoding.fit(schema, table, labels=teacher, pixels=options.features == "gradient")
    flow = Preprocessing(encoding).flow(table, labels=teacher)[0]
    strata = held_out.strata_of(found.y) if supervised else None
    preprocessing, x = scaling.fit(flow, encoding, options, strata, found.groups, mix)
    return preprocessing, found.rows(x, _as_others_see(flow, encoding, found.data))


def _as_others_see(flow: Flow, encoding: Encoding, data: Dataset) -> Flow:
    """The training rows without their folds, so that `eval` knows them again."""
    return flow if encoding.readable.all() else Preprocessing(encoding).flow(data.table, data.options.missing)[0]


def compact(data: Dataset) -> tuple[Preprocessing, Flow, Usable]:
    """For a network that looks its columns up, and so takes them unscaled."""
    schema = data.schema()
    found = usable(data, schema, supervised=True)
    _announce_label(schema, found)
    preprocessing = Preprocessing(Encoding.fit(schema, found.data.table, compact=True))
    return preprocessing, preprocessing.flow(found.data.table)[0], found


def inherited(data: Dataset, preprocessing: Preprocessing, known: Target | None) -> Rows:
    """For a later stage, which never refits the preprocessing."""
    preprocessing.schema.check_roles(data.options)
    preprocessing.schema.locate(data.table)
    found = usable(data, preprocessing.schema, True, known)
    flow, inputs = preprocessing.flow(found.data.table, data.options.missing, found.labels)
    x = flow.whole()
    inputs.tally(Surprises()).report()
    return found.rows(x, _as_others_see(flow, preprocessing.encoding, found.data))
