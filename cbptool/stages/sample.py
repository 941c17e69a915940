"""Training rows as the stages take them: features, class numbers and weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cbptool.arrays import Array, members
from cbptool.errors import DataError, UsageError, count, listing, quote
from cbptool.features import geometry, scaling
from cbptool.features.encoding import Encoder, Surprises, fit_columns
from cbptool.features.preprocessing import Flow, Preprocessing
from cbptool.kernels.columns import columns
from cbptool.options.stages import PrepareOptions
from cbptool.progress import warn
from cbptool.tables import cells, labels
from cbptool.tables.dataset import Dataset
from cbptool.tables.schema import INPUT_ROLES, Finder, Schema
from cbptool.tables.table import Text


@dataclass(frozen=True, eq=False)
class Sample:
    x: Array  # (rows, features) float32
    labels: Array  # (rows,) int32; all 0 if there are no classes
    classes: Sequence[str]
    label_type: str
    weights: Array  # (rows,), with a mean of 1
    origin: dict[str, Any]  # The file's name, its rows and its fingerprint, for the history.
    encoder: Encoder  # Gives the same rows in their own units.

    def __len__(self) -> int:
        return len(self.x)

    def balanced(self, balance: bool) -> "Sample":
        """With the same total weight for every class, if asked."""
        return replace(self, weights=balanced_weights(self.labels, self.weights)) if balance else self

    @cached_property
    def members(self) -> list[Array]:
        """The rows of each class."""
        return members(self.labels, len(self.classes))

    @cached_property
    def smoothness(self) -> float:
        """As `geometry.smoothness` has it; halfway without labels."""
        some = self.thinned(geometry.ROWS)
        return geometry.smoothness(some.x, some.labels) if self.classes else 0.5

    def thinned(self, rows: int) -> "Sample":
        """At most so many rows from all over, where an estimate will do."""
        if len(self) <= rows:
            return self
        return self.take(np.sort(np.random.default_rng(0).choice(len(self), rows, replace=False)))

    def take(self, rows: Array | slice) -> "Sample":
        return replace(self, x=self.x[rows], labels=self.labels[rows], weights=self.weights[rows])

    def each_row(self, function: Callable[[Array], Array]) -> Array:
        """One value for each row of features, worked out in parts so that nothing in between grows large."""
        size = max(1024, 2**21 // (self.x.shape[1] + 4 * len(self.classes)))
        return np.concatenate([function(self.x[first : first + size]) for first in range(0, len(self), size)])


def balanced_weights(labels: Array, weights: Array) -> Array:
    shares = weights / np.bincount(labels, weights)[labels]
    return np.asarray(shares / shares.mean())


def hash_of(flow: Flow) -> int:
    """Recognises encoded rows in any order; the hashes of a file's blocks add up to the file's."""
    return sum(replace(flow, steps=()).map(lambda _, block: columns.hash_rows(block)))


def fingerprint(hashed: int) -> str:
    return f"{hashed % 2**64:016x}"


def usable(data: Dataset, schema: Schema, supervised: bool) -> tuple[Dataset, Text | None, Array]:
    """Without rows of other classes, of no weight or, if supervised, of no label; their labels and weights."""
    table, options = data.table, data.options
    text = labels.require(table, schema, options) if supervised or options.classes else None
    weights = labels.weights_of(table, schema, options)
    keep = np.ones(len(table), bool) if weights is None else weights > 0
    if text is not None:
        if table.taken is None:  # A fold may well lack one of the classes.
            labels.check_wanted(options, cells.distinct(text.counts().keys() - {""}), table.source)
        empty = text.mapped([not level for level in text.levels], bool)
        if empty.any():
            warn(
                f"Skipped {count(int(empty.sum()), 'row')} with an empty label,"
                f" the first at {table.place(int(empty.argmax()))}."
            )
        keep &= labels.chosen(text, options) & ~empty
    if not keep.any():
        raise DataError(f"{table.source} has no rows{' with a label' * (len(table) > 0)} to use")
    weights = np.ones(int(keep.sum())) if weights is None else weights[keep] / weights[keep].mean()
    if keep.all():
        return data, text if supervised else None, weights
    rows = np.flatnonzero(keep)
    return data.take(rows), text.take(rows) if text and supervised else None, weights


def _numbered(data: Dataset, text: Text | None, known: Sequence[str]) -> tuple[Array, Sequence[str]]:
    if text is None:
        return np.zeros(len(data), np.int32), []
    classes = known or labels.classes_of(text, data.table.source)
    codes, unknown = labels.numbered(text, classes)
    if unknown:
        raise DataError(
            f"{data.table.source} has the class {listing(unknown)}, which the model lacks; start afresh,"
            " or pass --classes"
        )
    return codes, classes


def _origin(data: Dataset, flow: Flow) -> dict[str, Any]:
    recorded = data.options.recorded()
    given = {name: recorded[name] for name in data.options.given()}
    return {"file": data.table.source, "rows": len(data), "fingerprint": fingerprint(hash_of(flow)), "options": given}


def fitted(data: Dataset, options: PrepareOptions, supervised: bool, mix: bool = True) -> tuple[Preprocessing, Sample]:
    """For a first stage, which fits the preprocessing."""
    roles = data.schema(supervised)
    data, text, weights = usable(data, roles, supervised)
    codes, classes = _numbered(data, text, ())
    schema = fit_columns(roles, data.table)
    encoder = Encoder(schema, data.table)
    flow = Flow(encoder.block, len(data), encoder.width)
    preprocessing, x = scaling.fit(flow, schema, options, codes if supervised else None, mix)
    return preprocessing, Sample(
        x, codes, classes, text.kind if text else "text", weights, _origin(data, flow), encoder
    )


def check_roles(data: Dataset, schema: Schema) -> None:
    """Refuse a role that contradicts the model's: later stages never refit the preprocessing."""
    finder = Finder([column.name for column in schema.columns])
    for option, name in finder.given_roles(data.options):
        role = "ignored" if (place := finder.get(name)) is None else schema.columns[place].role
        if role != option and (option in INPUT_ROLES or (role in INPUT_ROLES and option != "id")):
            raise UsageError(
                f"--{option} {quote(name)}: the model has this column as {role}; to change that, start afresh"
            )


def inherited(data: Dataset, preprocessing: Preprocessing, classes: Sequence[str]) -> Sample:
    """For a later stage. With no `classes` yet, the data gives them."""
    check_roles(data, preprocessing.schema)
    preprocessing.schema.locate(data.table)
    data, text, weights = usable(data, preprocessing.schema, supervised=True)
    codes, classes = _numbered(data, text, classes)
    encoder, surprises = Encoder(preprocessing.schema, data.table, tuple(data.options.missing)), Surprises()
    flow = Flow(encoder.block, len(data), encoder.width, preprocessing.steps)
    x = flow.whole()
    encoder.tally(surprises)
    surprises.report()
    return Sample(x, codes, classes, text.kind if text else "text", weights, _origin(data, flow), encoder)
