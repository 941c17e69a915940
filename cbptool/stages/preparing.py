"""From a data set to training rows: by fitting the preprocessing, or under a model's."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError, count, listing
from cbptool.features import scaling
from cbptool.features.encoders.base import Surprises
from cbptool.features.encoding import Encoding
from cbptool.features.preprocessing import Flow, Preprocessing
from cbptool.kernels.columns import columns
from cbptool.learning.rows import Origin, Rows
from cbptool.learning.target import Classes, Target
from cbptool.options.stages import PrepareOptions
from cbptool.progress import warn
from cbptool.tables import cells, labels
from cbptool.tables.dataset import Dataset
from cbptool.tables.schema import Schema
from cbptool.tables.table import Text


class Usable(NamedTuple):
    """The rows of a data set that can be learned from."""

    data: Dataset
    y: Array
    weights: Array  # With a mean of 1.
    target: Target | None

    def rows(self, x: Array, flow: Flow) -> Rows:
        return Rows(x, self.y, self.weights, self.target, origin=Origin(self.data.table, record_of(self.data, flow)))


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


def _labelled(data: Dataset, text: Text) -> Array:
    """Which rows have a label that --classes keeps."""
    table = data.table
    if table.taken is None:  # A fold may well lack one of the classes.
        labels.check_wanted(data.options, cells.distinct(text.counts().keys() - {""}), table.source)
    empty = text.mapped([not level for level in text.levels], bool)
    if empty.any():
        first = table.place(int(empty.argmax()))
        warn(f"Skipped {count(int(empty.sum()), 'row')} with an empty label, the first at {first}.")
    return labels.chosen(text, data.options) & ~empty


def _classes(text: Text, known: Target | None, source: str) -> tuple[Array, Target]:
    names = known.names if known else labels.classes_of(text, source)
    y, unknown = labels.numbered(text, names)
    if unknown:
        raise DataError(
            f"{source} has the class {listing(unknown)}, which the model lacks; start afresh, or pass --classes"
        )
    return y, known or Classes(names, text.kind, (np.bincount(y, minlength=len(names)) / len(y)).tolist())


def usable(data: Dataset, schema: Schema, supervised: bool, known: Target | None = None) -> Usable:
    """Without rows of other classes, of no weight or, if supervised, of no label. They give the target, unless `known`."""
    table, options = data.table, data.options
    text = labels.require(table, schema, options) if supervised or options.classes else None
    weights = labels.weights_of(table, schema, options)
    keep = np.ones(len(table), bool) if weights is None else weights > 0
    if text is not None:
        keep &= _labelled(data, text)
    if not keep.any():
        raise DataError(f"{table.source} has no rows{' with a label' * (len(table) > 0)} to use")
    weights = np.ones(int(keep.sum())) if weights is None else weights[keep] / weights[keep].mean()
    if not keep.all():
        data, text = data.take(np.flatnonzero(keep)), text and text.take(keep)
    if text is None or not supervised:
        return Usable(data, np.zeros(len(data), np.int32), weights, None)
    y, target = _classes(text, known, table.source)
    return Usable(data, y, weights, target)


def fitted(data: Dataset, options: PrepareOptions, supervised: bool, mix: bool = True) -> tuple[Preprocessing, Rows]:
    """For a first stage, which fits the preprocessing."""
    schema = data.schema(supervised)
    found = usable(data, schema, supervised)
    encoding = Encoding.fit(schema, found.data.table)
    flow = Preprocessing(encoding).flow(found.data.table)[0]
    preprocessing, x = scaling.fit(flow, encoding, options, found.y if supervised else None, mix)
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
