"""Splitting a data set into a training file and a test file."""

import os

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError, UsageError, count
from cbptool.experiments import folds
from cbptool.model.artifact import Document
from cbptool.options.using import SplitOptions
from cbptool.progress import hushed, note
from cbptool.system import files
from cbptool.system.files import PathLike
from cbptool.tables import labels, writers
from cbptool.tables.dataset import Dataset


def _strata(data: Dataset, options: SplitOptions) -> tuple[Dataset, Array]:
    """The rows that --classes keeps, and their classes. Rows without a label are a stratum too."""
    if options.last and not data.options.classes:
        return data, np.zeros(len(data), int)
    with hushed():
        schema = folds.without_group(data, options.group).schema(needs_labels=bool(data.options.classes))
    text = labels.find(data.table, schema, data.options) if schema.labelled else None
    if text is None:
        note("There is no class column, so the split is not stratified.")
        return data, np.zeros(len(data), int)
    labels.check_wanted(data.options, list(text.counts()), data.table.source)
    rows = np.flatnonzero(labels.chosen(text, data.options))
    return data.take(rows), labels.numbered(text, [])[0][rows] + 1


def _held_out(truth: Array, groups: Array | None, options: SplitOptions) -> Array:
    rng, rows = np.random.default_rng(options.seed), len(truth)
    if options.last:
        newest = np.arange(rows) >= rows - max(1, round(options.share * rows))
        return newest if groups is None else np.isin(groups, groups[newest])
    if groups is not None:
        return np.asarray(folds.by_group(truth, groups, np.array([1 - options.share, options.share]), rng) == 1)
    quotas = np.diff(np.round(np.cumsum(np.bincount(truth)) * options.share), prepend=0)
    order, held = folds.by_class(truth, rng), np.empty(rows, bool)
    place_in_class = np.arange(rows) - np.searchsorted(truth[order], truth[order])
    held[order] = place_in_class < np.minimum(quotas, np.bincount(truth) - 1)[truth[order]]
    return held


def split(data: Dataset, train: PathLike, test: PathLike, options: SplitOptions) -> Document:
    if os.path.realpath(train) == os.path.realpath(test) or "-" in (train, test):
        raise UsageError("TRAIN and TEST must be two different files")
    for target in (train, test):
        files.check_output(target, [data.table.source])
    data, truth = _strata(data, options)
    held = _held_out(truth, folds.groups_of(data, options.group), options) if len(data) else truth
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
