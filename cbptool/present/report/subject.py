"""What every section of the report draws on: the model, its answers, and a sample of the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError
from cbptool.features.values import GAP, UNSEEN, values_of
from cbptool.learning.target import Number
from cbptool.metrics.classes import ClassTally
from cbptool.metrics.ranking import Curve
from cbptool.model.model import Model
from cbptool.present.explanation import name_of
from cbptool.present.report import figures
from cbptool.stages.using import requests
from cbptool.stages.using.evaluate import Measurement
from cbptool.stages.using.segments import segments
from cbptool.tables.dataset import Dataset

Section = dict[str, Any]

_SAMPLE_ROWS, _SAMPLE_CELLS = 20_000, 1 << 23


@dataclass(frozen=True)
class Column:
    """One input over the sample. With `levels`, the values are places among them."""

    values: Array
    levels: Sequence[str] | None = None


@dataclass(frozen=True, eq=False)
class Subject:
    model: Model
    result: dict[str, Any]  # What `eval` gives.
    data: Dataset  # The rows that it counts.
    truth: Array
    said: Array
    sure: Array  # The probability of each class that was said.
    classes: Sequence[str] = ()
    curve: Curve | None = None

    @classmethod
    def of(cls, data: Dataset, model: Model) -> "Subject":
        if not len(data):
            raise DataError(f"{data.table.source} has no rows to report on")
        if not model.calibrated:
            result, said = segments([data], model), model.answer(data).predictions
            names = [name_of(model, unit) for unit in range(len(model.classifier))]
            return cls(model, result, data, said, said, np.ones(len(said)), names)
        model = model.changed(target=requests.target_for(model, data.options))
        measurement, blocks = Measurement(model, data), []
        for block in requests.in_blocks(data, model):
            truth, (said, probabilities, *_) = measurement.add(block)
            sure = np.ones(len(said)) if probabilities is None else probabilities[np.arange(len(said)), said]
            blocks.append((truth, said, sure))
        result, tally = measurement.result(), measurement.tally
        truth, said, sure = map(np.concatenate, zip(*blocks, strict=True))
        subject = cls(model, result, measurement.rows_of(data).data, truth, said, sure)
        return (
            replace(subject, classes=tally.classes, curve=tally.curve()) if isinstance(tally, ClassTally) else subject
        )

    @property
    def label(self) -> str | None:
        """The name of the number that the model predicts, if it predicts one."""
        return name_of(self.model, 0) if self.model.calibrated and isinstance(self.model.target, Number) else None

    @cached_property
    def palette(self) -> list[str]:
        return figures.palette(len(self.classes))

    @cached_property
    def picks(self) -> Array:
        """The sample's rows. They are shuffled, so that the first few are a sample too."""
        size = max(1000, min(_SAMPLE_ROWS, _SAMPLE_CELLS // self.model.preprocessing.encoding.width))
        return np.random.default_rng(0).choice(len(self.data), min(size, len(self.data)), replace=False)

    @cached_property
    def sample(self) -> Dataset:
        return self.data.take(self.picks)

    @cached_property
    def x(self) -> Array:
        return self.model.transform(self.sample)

    @cached_property
    def columns(self) -> dict[str, Column]:
        """Numbers and categories, the most relevant first. Images have none."""
        if self.image:
            return {}
        encoding = self.model.preprocessing.encoding
        values = values_of(encoding, self.sample.table, self.data.options.missing)
        found = dict(zip(values.numeric, map(Column, values.numbers.T), strict=True))
        for name, codes in zip(values.categorical, values.codes.T, strict=True):
            levels = [*(level or "(gap)" for level in encoding.levels[name]), "", ""]
            levels[UNSEEN], levels[GAP] = "(other)", "(gap)"
            found[name] = Column(codes % len(levels), levels)
        return {name: found[name] for name in self.relevance if name in found}

    @cached_property
    def relevance(self) -> dict[str, float]:
        """The largest first. Some version 1 models have none, and then columns count by their spread."""
        shares = self.model.relevance or self.model.preprocessing.column_shares(self.x - self.x.mean(0)) or {}
        return dict(sorted(shares.items(), key=lambda item: -item[1]))

    @cached_property
    def image(self) -> tuple[int, ...] | None:
        if self.model.schema.image:
            return tuple(self.model.schema.image)
        if self.model.preprocessing.invertible:
            return None
        strokes = vars(self.model.preprocessing.steps[0])
        return strokes["height"], strokes["width"]

    def pixels(self, rows: Array) -> Array:
        return self.model.flow(self.data.take(rows))[0].block(slice(0, len(rows)))

    def pictures(self, pixels: Array) -> list[str]:
        some = self.pixels(self.picks[:500])
        return [figures.picture(one.reshape(self.image or -1), some.min(), some.max()) for one in pixels]
