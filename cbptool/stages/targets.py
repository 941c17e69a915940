"""From a data set's labels to a target, and each row's class number or value."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError, UsageError, count, listing, quote
from cbptool.learning.target import Classes, Number, Target
from cbptool.progress import note, warn
from cbptool.tables import cells, labels
from cbptool.tables.dataset import Dataset
from cbptool.tables.schema import Schema
from cbptool.tables.task import task_of

_STRAY_SHARE, _STRAY_ROWS = 0.002, 3  # Beyond both, far values are a tail of their own and not slips.
_STRAY_LEAP = 30  # How many times as far out as all the rest a slip lies. A log-normal tail of σ = 1.5 leaps less.


class Labels(NamedTuple):
    kept: Array  # Which rows have a label to learn from.
    y: Array  # For those rows.
    target: Target


def _strays(values: Array) -> Array:
    """Which values are cut off from all the others, as a few extra zeros would leave them."""
    distances = np.abs(values - np.median(values))
    far = np.sort(distances[distances > 0])[::-1]
    most = min(max(_STRAY_ROWS, int(_STRAY_SHARE * len(values))), len(far) // 8)
    leaps = np.flatnonzero(far[:most] > _STRAY_LEAP * far[1 : most + 1])
    return np.asarray(distances >= (far[leaps[-1]] if len(leaps) else np.inf))


def _number_of(values: Array) -> Number:
    """Measured from one of the values and in units of the largest gap, so that no size overflows or cancels."""
    gaps = values - values[0]
    size = float(np.abs(gaps).max()) or 1.0
    return Number(float(values[0] + size * np.mean(gaps / size)), size * float(np.std(gaps / size)))


def _numbers(data: Dataset, schema: Schema, known: Number | None, kept: Array) -> Labels:
    table, values = data.table, labels.numbers(data.table, schema, data.options)
    if data.options.classes or data.options.positive:
        raise UsageError("--classes and --positive need classes, and the label is a number; pass --task classes")
    kept = _without_gaps(data, kept, np.isnan(values))
    strays = np.flatnonzero(kept)[_strays(values[kept])]
    if len(strays):
        first = f"{cells.spell(float(values[strays[0]]))} at {table.place(strays[0])}"
        warn(f"Left out {count(len(strays), 'row')} with a label far beyond all others, the first {first}.")
        kept[strays] = False
    target = known or _number_of(values[kept])
    return Labels(kept, target.standardised(values[kept]), target)


def _without_gaps(data: Dataset, kept: Array, gaps: Array) -> Array:
    if gaps.any():
        first = data.table.place(int(gaps.argmax()))
        warn(f"Skipped {count(int(gaps.sum()), 'row')} with an empty label, the first at {first}.")
    if not (kept & ~gaps).any():
        raise DataError(f"{data.table.source} has no rows{' with a label' * (len(kept) > 0)} to use")
    return np.asarray(kept & ~gaps)


def _classes(data: Dataset, schema: Schema, known: Classes | None, kept: Array) -> Labels:
    table, text = data.table, labels.require(data.table, schema, data.options)
    if table.taken is None:  # A fold may well lack one of the classes.
        labels.check_wanted(data.options, cells.distinct(text.counts().keys() - {""}), table.source)
    empty = text.mapped([not level for level in text.levels], bool)
    kept = _without_gaps(data, kept & labels.chosen(text, data.options), empty)
    text = text.take(kept)
    names = known.names if known else labels.classes_of(text, table.source)
    y, unknown = labels.numbered(text, names)
    if unknown:
        raise DataError(
            f"{table.source} has the class {listing(unknown)}, which the model lacks; start afresh, or pass --classes"
        )
    target = known or Classes(names, text.kind, (np.bincount(y, minlength=len(names)) / len(y)).tolist())
    return Labels(kept, y, target.with_positive(data.options.positive))


def task_in(data: Dataset, schema: Schema) -> str:
    """What --task says, or else what the labels themselves do."""
    if data.options.task or data.options.classes or data.options.positive:
        return data.options.task or "classes"
    values = labels.measurements(data.table, schema, data.options)
    task = "classes" if values is None else task_of(values)
    name = quote(schema.name_of("label") or "y")
    if task is None:
        raise DataError(
            f"{data.table.source}: the whole numbers in {name} could be classes or amounts;"
            " pass --task classes or --task number"
        )
    if task == "number":
        note(f"The label {name} holds measurements, so it is predicted as a number; --task classes overrides that.")
    return task


def with_task(data: Dataset, schema: Schema) -> Dataset:
    """With its roles and its task settled, so that every part of it has those of the whole."""
    return replace(data, roles=schema, task=data.task or task_in(data, schema))


def labels_of(data: Dataset, schema: Schema, known: Target | None, kept: Array) -> Labels:
    """The labels of the `kept` rows that have one. They give the target, unless it is `known`."""
    if known and data.options.task not in (None, known.kind):
        raise UsageError(f"--task {data.options.task}: the model was made for --task {known.kind}; start afresh")
    if isinstance(known, Classes):
        return _classes(data, schema, known, kept)
    if known or with_task(data, schema).task == "number":
        return _numbers(data, schema, known, kept)
    return _classes(data, schema, None, kept)
