"""From a data set to training rows: by fitting the preprocessing, or under a model's."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError
from cbptool.features import scaling
from cbptool.features.encoders.base import Surprises
from cbptool.features.encoding import Encoding
from cbptool.features.preprocessing import Flow, Preprocessing
from cbptool.kernels.columns import columns
from cbptool.learning.held_out import strata_of
from cbptool.learning.rows import Origin, Rows
from cbptool.learning.target import Target
from cbptool.options.stages import PrepareOptions
from cbptool.stages import targets
from cbptool.tables import copies, labels
from cbptool.tables.dataset import Dataset
from cbptool.tables.schema import Schema


class Usable(NamedTuple):
    """The rows of a data set that can be learned from."""

    data: Dataset
    y: Array
    weights: Array  # With a mean of 1.
    target: Target | None
    groups: Array | None  # Rows of one group stay on one side of any split.

    def rows(self, x: Array, flow: Flow) -> Rows:
        origin = Origin(self.data.table, record_of(self.data, flow))
        return Rows(x, self.y, self.weights, self.target, self.groups, origin)


def groups_of(data: Dataset, schema: Schema) -> Array | None:
    """Those of --group, or else those of exact copies."""
    given = getattr(data, "groups", None)
    return copies.groups_of(data.table, schema) if given is None else copies.numbered(given)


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


def usable(data: Dataset, schema: Schema, supervised: bool, known: Target | None = None) -> Usable:
    """Without rows of other classes, of no weight or, if supervised, of no label."""
    weights = labels.weights_of(data.table, schema, data.options)
    kept = np.ones(len(data), bool) if weights is None else weights > 0
    found = targets.labels_of(data, schema, known, kept) if supervised or data.options.classes else None
    kept = found.kept if found else kept
    if not kept.any():
        raise DataError(f"{data.table.source} has no rows to use")
    weights = np.ones(int(kept.sum())) if weights is None else weights[kept] / weights[kept].mean()
    data = data if kept.all() else data.take(np.flatnonzero(kept))
    if found and supervised:
        return Usable(data, found.y, weights, found.target, groups_of(data, schema))
    return Usable(data, np.zeros(len(data), np.int32), weights, None, groups_of(data, schema))


def fitted(data: Dataset, options: PrepareOptions, supervised: bool, mix: bool = True) -> tuple[Preprocessing, Rows]:
    """For a first stage, which fits the preprocessing."""
    schema = data.schema(supervised)
    found = usable(data, schema, supervised)
    encoding = Encoding.fit(schema, found.data.table)
    flow = Preprocessing(encoding).flow(found.data.table)[0]
    preprocessing, x = scaling.fit(
        flow, encoding, options, strata_of(found.y) if supervised else None, found.groups, mix
    )
    return preprocessing, found.rows(x, flow)


def compact(data: Dataset) -> tuple[Preprocessing, Flow, Usable]:
    """For a network that looks its columns up, and so takes them unscaled."""
    schema = data.schema()
    found = usable(data, schema, supervised=True)
    preprocessing = Preprocessing(Encoding.fit(schema, found.data.table, compact=True))
    return preprocessing, preprocessing.flow(found.data.table)[0], found


def inherited(data: Dataset, preprocessing: Preprocessing, known: Target | None) -> Rows:
    """For a later stage, which never refits the preprocessing."""
    preprocessing.schema.check_roles(data.options)
    preprocessing.schema.locate(data.table)
    found = usable(data, preprocessing.schema, True, known)
    flow, inputs = preprocessing.flow(found.data.table, data.options.missing)
    x = flow.whole()
    inputs.tally(Surprises()).report()
    return found.rows(x, flow)
