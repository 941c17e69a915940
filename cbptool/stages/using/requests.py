"""What every command that puts a finished model to work does first: heed the data options, and cut blocks."""

from collections.abc import Iterator

import numpy as np

from cbptool.errors import UsageError
from cbptool.learning.target import Classes, Target
from cbptool.model.model import Model
from cbptool.options.reading import ReadOptions
from cbptool.tables import labels
from cbptool.tables.dataset import Dataset

_BLOCK_PROBABILITIES = 1 << 21


def block_slices(rows: int, classes: int) -> Iterator[slice]:
    """A few rows at a time: the fewer, the more probabilities each has."""
    size = max(256, _BLOCK_PROBABILITIES // max(1, classes))
    return (slice(first, first + size) for first in range(0, max(1, rows), size))


def in_blocks(data: Dataset, model: Model) -> Iterator[Dataset]:
    spans = list(block_slices(len(data), len(model.classes)))
    return iter([data]) if len(spans) == 1 else map(data.take, spans)


def target_for(model: Model, options: ReadOptions) -> Target:
    """The model's target, with the class that --positive names. Options for another task are refused."""
    target = model.require_target()
    if options.task not in (None, target.kind):
        raise UsageError(f"--task {options.task}: the model was made for --task {target.kind}")
    if isinstance(target, Classes):
        return target.with_positive(options.positive)
    if options.classes or options.positive is not None:
        raise UsageError("--classes and --positive need classes, and the model predicts a number")
    return target


def chosen_rows(data: Dataset, model: Model) -> Dataset:
    """Those that --classes keeps."""
    if not data.options.classes:
        return data
    text = labels.require(data.table, model.schema, data.options)
    return data.take(np.flatnonzero(labels.chosen(text, data.options)))
