"""How far rows are from those of training, and in which columns."""

from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import ModelError
from cbptool.features.preprocessing import Preprocessing
from cbptool.features.steps import Project, Shift
from cbptool.features.values import UNSEEN, values_of
from cbptool.model.familiarity import Familiarity
from cbptool.model.model import Model
from cbptool.tables.dataset import Dataset


class Strangeness(NamedTuple):
    unfamiliar: Array  # (rows,) bool
    # (rows, input columns): each one's part; above 1 in all, a row is unfamiliar. Strokes of images have no columns.
    blame: Array | None


def distances(model: Model, data: Dataset) -> Array:
    """From each row to its nearest prototype, by its true values."""
    own = getattr(model.classifier, "distances", None)
    if not len(model.classifier.describe().centres):
        raise ModelError("--distance needs prototypes, and this model has none; quantize makes a model that has")
    flow = model.preprocessing.unclipped().flow(data.table, data.options.missing)[0]
    return np.sqrt(np.concatenate(flow.map(lambda _, x: (own or model.distances)(x)), dtype=np.float64))


def _familiarity(model: Model) -> Familiarity:
    if model.familiarity is None:
        raise ModelError("this model holds nothing on its training rows to compare with; train it again")
    return model.familiarity


def by_input(preprocessing: Preprocessing, parts: Array) -> Array:
    """Sums over each input column of (rows, features before any projection)."""
    kept = next((step.kept for step in preprocessing.steps if isinstance(step, Shift)), slice(None))
    sums = np.zeros((len(parts), len(preprocessing.schema.inputs)))
    np.add.at(sums.T, preprocessing.encoding.sources[kept], parts.T)
    return sums


def unprojected(preprocessing: Preprocessing, offsets: Array) -> Array:
    """Differences of features, in coordinates that each belong to one column."""
    last = preprocessing.steps[-1] if preprocessing.steps else None
    return last.undo(offsets) * np.linalg.norm(last.matrix, axis=1) if isinstance(last, Project) else offsets


def _blame(model: Model, x: Array) -> Array:
    familiarity, preprocessing = _familiarity(model), model.preprocessing
    offsets = apart = familiarity.offsets(x)
    if any(isinstance(step, Project) for step in preprocessing.steps):
        apart = unprojected(preprocessing, offsets / familiarity.scale)
    parts = by_input(preprocessing, np.square(apart))
    return np.asarray(parts * (np.square(offsets).sum(1) / np.maximum(parts.sum(1), 1e-300))[:, None])


def strangeness(model: Model, data: Dataset, by_column: bool = False) -> Strangeness:
    """A row is unfamiliar if it is far from all units' rows, has a new category, or a number far out of range."""
    familiarity, (flow, inputs) = _familiarity(model), model.flow(data)
    unfamiliar = np.concatenate(flow.map(lambda _, x: familiarity.is_unfamiliar(x))) | inputs.unseen
    values = values_of(model.preprocessing.encoding, data.table, data.options.missing)
    beyond = model.profile.beyond(values) if model.profile else np.zeros(values.numbers.shape, bool)
    unfamiliar |= beyond.any(1)
    if not by_column or not model.preprocessing.invertible:
        return Strangeness(unfamiliar, None)
    blame = np.concatenate(flow.map(lambda _, x: _blame(model, x)))
    places = {column.name: place for place, column in enumerate(model.schema.inputs)}
    rows, columns = np.nonzero(np.column_stack([beyond, values.codes == UNSEEN]))
    columns = np.array([places[name] for name in (*values.numeric, *values.categorical)], np.intp)[columns]
    # Such a cell is reason enough by itself, and comes before the others.
    blame[rows, columns] += 1 + blame.max(1, initial=0)[rows]
    return Strangeness(unfamiliar, blame)
