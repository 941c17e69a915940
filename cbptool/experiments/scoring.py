"""A model's answers on held-out rows, in the classes of the whole data set."""

from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.experiments.folds import Labelled
from cbptool.model.model import Model
from cbptool.tables import cells


class Scores(NamedTuple):
    said: Array  # (rows,); -1 for a class that the data lacks
    own: Array  # (rows,): the probability of the true class
    brier: Array  # (rows,): the squared error of all probabilities


def score(model: Model, held: Labelled) -> Scores:
    """A fold's model may lack a rare class, which then has probability 0."""
    answers = model.answer(held.data, proba=True)
    assert answers.probabilities is not None
    places = np.array(cells.match(model.classes, held.classes))
    own = (answers.probabilities * (places == held.truth[:, None])).sum(1)
    return Scores(places[answers.predictions], own, np.square(answers.probabilities).sum(1) - 2 * own + 1)
