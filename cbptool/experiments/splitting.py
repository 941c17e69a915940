"""Splitting a data set into a training file and a test file."""

import os
from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError, UsageError, count
from cbptool.experiments import folds
from cbptool.learning import held_out
from cbptool.model.artifact import Document
from cbptool.options.using import SplitOptions
from cbptool.progress import hushed, note
from cbptool.stages import preparing
from cbptool.stages.targets import task_in
from cbptool.system import files
from cbptool.system.files import PathLike
from cbptool.tables import labels, writers
from cbptool.tables.dataset import Dataset
from cbptool.tables.schema import Schema


class _Rows(NamedTuple):
    data: Dataset  # Those that --classes keeps.
    strata: Array
    groups: Array | None  # Those of --group, or else those of exact copies.


def _is_number(data: Dataset, schema: Schema) -> bool:
    try:
        with hushed():
            return task_in(data, schema) == "number"
    except DataError:  # Whole numbers that could be either are spread well by their quantiles.
        return True


def _strata(data: Dataset, schema: Schema) -> tuple[Dataset, Array]:
    """Classes, or the deciles of a number. Rows without a label are a stratum too."""
    text = labels.find(data.table, schema, data.options) if schema.labelled else None
    if text is None:
        note("There is no label column, so the split is not stratified.")
        return data, np.zeros(len(data), int)
    if _is_number(data, schema) and (values := labels.measurements(data.table, schema, data.options)) is not None:
        strata, known = np.zeros(len(data), int), np.isfinite(values)
        strata[known] = held_out.strata_of(values[known]) + 1
        return data, strata
    labels.check_wanted(data.options, list(text.counts()), data.table.source)
    rows = np.flatnonzero(labels.chosen(text, data.options))
    return data.take(rows), labels.numbered(text, [])[0][rows] + 1


def _rows(data: Dataset, options: SplitOptions) -> _Rows:
    if options.last and not data.options.classes:
        return _Rows(data, np.zeros(len(data), int), folds.groups_of(data, options.group))
    with hushed():
        schema = folds.without_group(data, options.group).schema(needs_labels=bool(data.options.classes))
    data, strata = _strata(data, schema)
    if options.group is not None or options.last:
        return _Rows(data, strata, folds.groups_of(data, options.group))
    groups = preparing.groups_of(data, schema) if len(data) else None
    if groups is not None:
        note(f"Rows that are exact copies stay on one side: {len(data) - int(groups.max()) - 1:,} repeat another.")
    return _Rows(data, strata, groups)


def _held_out(strata: Array, groups: Array | None, options: SplitOptions) -> Array:
    """Which rows go to the test file."""
    rng, rows = np.random.default_rng(options.seed), len(strata)
    if options.last:
        newest = np.arange(rows) >= rows - max(1, round(options.share * rows))
        return newest if groups is None else np.isin(groups, groups[newest])
    if groups is not None and options.group is None:
        return held_out.held_out(strata, groups, options.share, options.seed)
    if groups is not None:
        return np.asarray(folds.by_group(strata, groups, np.array([1 - options.share, options.share]), rng) == 1)
    # Rounding the running total keeps the overall share exact. Each stratum leaves a row for training.
    quotas = np.diff(np.round(np.cumsum(np.bincount(strata)) * options.share), prepend=0)
    order, held = folds.by_class(strata, rng), np.empty(rows, bool)
    place_in_class = np.arange(rows) - np.searchsorted(strata[order], strata[order])
    held[order] = place_in_class < np.minimum(quotas, np.bincount(strata) - 1)[strata[order]]
    return held


def split(data: Dataset, train: PathLike, test: PathLike, options: SplitOptions) -> Document:
    if os.path.realpath(train) == os.path.realpath(test) or "-" in (train, test):
        raise UsageError("TRAIN and TEST must be two different files")
    for target in (train, test):
        files.check_output(target, [data.table.source])
        writers.format_of(os.fspath(target))
    # In either file a row of totals would no longer sum the others, and so would pass for one of them.
    data, strata, groups = _rows(data.without_totals(), options)
    held = _held_out(strata, groups, options) if len(data) else strata
    if held.all() or not held.any():
        raise DataError(
            f"{data.table.source}: --share {options.share:g} of {count(len(data), 'row')} leaves one file empty"
        )
    # Neither file is replaced until both are written.
    with files.replacing(train) as first, files.replacing(test) as second:
        for stream, target, rows in ((first, train, ~held), (second, test, held)):
            writers.write(data.table.take(np.flatnonzero(rows)), stream, os.fspath(target))
            stream.flush()
    sizes = {"train": int((~held).sum()), "test": int(held.sum())}
    note(f"Wrote {count(sizes['train'], 'row')} to {os.fspath(train)} and {sizes['test']:,} to {os.fspath(test)}.")
    return sizes
