"""A model's answers on held-out rows, in the classes of the whole data set."""

from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.experiments.folds import Labelled
from cbptool.learning.target import Number
from cbptool.model.model import Model
from cbptool.tables import cells


class Scores(NamedTuple):
    said: Array  # (rows,): values, or class numbers with -1 for a class that the data lacks
    brier: Array  # (rows,): the squared error of all probabilities, or of a number in standard units


def answers(model: Model, held: Labelled) -> tuple[Array, Array | None]:
    """The predictions and the probabilities. A fold's model may lack a rare class, which then has probability 0."""
    said, probabilities = model.answer(held.data, proba=True)[:2]
    if probabilities is None or list(model.classes) == held.classes:
        return said, probabilities
    places = np.array(cells.match(model.classes, held.classes))
    spread = np.zeros((len(said), len(held.classes)), probabilities.dtype)
    spread[:, places[places >= 0]] = probabilities[:, places >= 0]
    return places[said], spread


def score(model: Model, held: Labelled) -> Scores:
    said, probabilities = answers(model, held)
    if isinstance(held.target, Number):
        return Scores(said, np.square((said - held.truth) / (held.target.deviation or 1)))
    assert probabilities is not None
    return Scores(said, np.square(probabilities).sum(1) - 2 * probabilities[np.arange(len(said)), held.truth] + 1)
