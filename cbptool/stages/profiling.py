"""Giving a finished model what `check` and `predict --reject` compare new rows with."""

from dataclasses import replace

import numpy as np

from cbptool.arrays import Array
from cbptool.drift.ordered import Ordered
from cbptool.drift.profile import NO_LEVEL, Profile
from cbptool.drift.sample import spread
from cbptool.features.values import values_of
from cbptool.kernels.search.nearest import assign
from cbptool.learning.target import Number
from cbptool.model.familiarity import Familiarity
from cbptool.model.later import Later
from cbptool.model.model import Model
from cbptool.tables import labels
from cbptool.tables.dataset import Dataset

_CELLS, _LEAST_ROWS, _MOST_ROWS = 1 << 18, 500, 8192
_OUTPUT_ROWS = 2048
_MANY_LEVELS = 20
_QUARTILES = (0.25, 0.5, 0.75)  # A model's tails reach farther on its training rows than on any others.


def outputs_of(model: Model, x: Array) -> Array:
    """For rows of features: the classes' probabilities, or a column of numbers or of nearest prototypes."""
    predictions, probabilities = model.answer_features(x, proba=True)
    return predictions[:, None] if probabilities is None else probabilities


def output_shares(model: Model, outputs: Array, knots: Array) -> Array:
    """Classes go by their mean probability: unlike the share of rows that get a class, it holds up on new rows."""
    if isinstance(model.target, Number) and model.calibrated:
        return np.asarray(Ordered(outputs).shares(knots[None])[0])
    if model.calibrated:
        return np.asarray(outputs.mean(0, np.float64).clip(0, 1))
    return np.bincount(outputs[:, 0], minlength=len(model.classifier)) / len(outputs)


def _sample(model: Model, data: Dataset) -> Dataset:
    """A copy of some of the rows that count in training."""
    weights = labels.weights_of(data.table, model.schema, data.options)
    kept = np.ones(len(data), bool) if weights is None else weights > 0
    if data.options.classes:
        kept &= labels.chosen(labels.require(data.table, model.schema, data.options), data.options)
    size = min(max(_CELLS // len(model.schema.inputs), _LEAST_ROWS), _MOST_ROWS)
    return data.take(np.flatnonzero(kept)[spread(int(kept.sum()), size)])


def many_levelled(model: Model) -> list[str]:
    """The columns whose commonest category cannot be read from a centre, as not every category has a feature."""
    numeric = {column.name for column in model.schema.inputs if column.role != "categorical"}
    levels = model.preprocessing.encoding.levels
    return [name for name, own in levels.items() if len(own) > _MANY_LEVELS and name not in numeric]


def _commonest(model: Model, data: Dataset) -> Array:
    if not (names := many_levelled(model)) or not model.preprocessing.steps:
        return np.zeros((0, 0), int)
    values = values_of(model.preprocessing.encoding, data.table, data.options.missing)
    units = np.concatenate(model.flow(data)[0].map(lambda _, x: assign(x, model.centres))).astype(np.int64)
    found = np.full((len(model.classifier), len(names)), NO_LEVEL)
    for place, name in enumerate(names):
        codes = values.codes[:, values.categorical.index(name)]
        pairs, counts = np.unique((units << 32 | codes)[codes >= 0], return_counts=True)
        pairs = pairs[np.argsort(counts, kind="stable")]
        found[pairs >> 32, place] = pairs & 0xFFFFFFFF  # The commonest is written last.
    return found


def _profile(model: Model, data: Dataset, x: Array) -> Profile:
    """The columns are those of the first stage, like the preprocessing; the outputs are this stage's."""
    profile = model.profile or Profile.of(values_of(model.preprocessing.encoding, data.table, data.options.missing))
    outputs = outputs_of(model, x)
    knots = Ordered(outputs).quantiles(_QUARTILES)[0] if isinstance(model.target, Number) else np.zeros(0)
    shares, commonest = output_shares(model, outputs, knots), _commonest(model, data)
    return replace(profile, outputs=shares, output_knots=knots, commonest=commonest)


def _familiarity(model: Model, x: Array) -> Familiarity:
    if model.preprocessing.steps:
        return Familiarity.of(x, model.centres)
    return Familiarity.of_compact(x, model.preprocessing.encoding.sizes)


def profiled(model: Model, data: Dataset) -> Model:
    # An earlier stage's parts are worked out now, or each of many stages would keep all the models before it.
    model, sample = model.changed(profile=model.profile, familiarity=model.familiarity), _sample(model, data)
    x = Later(lambda: model.flow(sample.take(spread(len(sample), _OUTPUT_ROWS)))[0].whole())
    familiarity = model.familiarity or Later(lambda: _familiarity(model, x()))
    return model.changed(profile=Later(lambda: _profile(model, sample, x())), familiarity=familiarity)


def output_rows(profile: Profile) -> int:
    """The rows behind the profile's outputs."""
    return min(profile.rows, _OUTPUT_ROWS)
