"""Training that checks itself: the rows that are held out, and what they say of the result."""

from dataclasses import replace

import numpy as np

from cbptool.arrays import Array
from cbptool.cbp import embedding
from cbptool.cbp.network import Network
from cbptool.cbp.parameters import mapped_rows
from cbptool.cbp.stopping import Member
from cbptool.learning import constants, held_out
from cbptool.learning.calibration import temperature_of
from cbptool.learning.intervals import Intervals
from cbptool.learning.loops import State
from cbptool.learning.predictor import Predictor
from cbptool.learning.rows import Rows
from cbptool.stages.common import ESTIMATE_ROWS
from cbptool.stages.training.driving import Job
from cbptool.stages.training.recipe import Recipe
from cbptool.vq.codebook import Codebook
from cbptool.vq.lloyd import kmeans

_MEDIAN_SQUARE = 0.455  # Of a normal error, as a share of its variance.


def held_rows(job: Job, plan: Recipe) -> list[Array] | None:
    """Which rows each member keeps back: none with --valid. None if training has no way to check itself."""
    rows, members = job.rows, plan.members
    if job.valid is not None:
        return [np.zeros(len(rows), bool)] * members
    if len(rows) < 2 * constants.FOLDS:
        return None
    number = max(constants.FOLDS, members, len(rows) // constants.JUDGING_ROWS)
    if not (plan.elliptical or rows.numeric):  # Spheres are only watched for gross faults, which fewer rows show.
        number *= 2
    folds = held_out.folds(rows.y, rows.groups, number, job.options.seed)
    held = [folds == member for member in range(members)]
    if not rows.numeric:  # A network cannot be judged on a class that it has never seen.
        held = [own & (np.bincount(rows.y, ~own, rows.outputs) > 0)[rows.y] for own in held]
    return held if any(own.any() for own in held) and not any(own.all() for own in held) else None


def learning_sample(rows: Rows, held: Array) -> Rows:
    """Some of the rows that are not held out."""
    picks = np.flatnonzero(~held)
    return rows.take(np.sort(np.random.default_rng(0).permutation(picks)[: ESTIMATE_ROWS // 2]))


def _calibrated(centres: Array, rows: Rows) -> Codebook:
    codebook = Codebook(centres, np.zeros(0))
    if rows.numeric:
        return codebook.calibrate_number(rows.x, rows.y, rows.weights)[0]
    return codebook.calibrate(rows.x, rows.y, rows.weights, rows.outputs)[0]


def with_own_votes(start: Network, rows: Rows) -> Network:
    """Equation (4) from these rows alone, since calibration has seen the held-out ones. The biases are their shares."""
    assert rows.target is not None
    outputs = embedding.embed(_calibrated(start.centres, rows), 1, start.activation).outputs
    biases = rows.target.loss.best_constant(rows.y, rows.weights, rows.outputs)
    # A class that the sample lacks is rare, but not as rare as its bias would say.
    return replace(start, outputs=outputs, biases=np.maximum(biases, -np.log(2 * len(rows))))


def _errors(rows: Rows, answers: Array) -> Array:
    return np.asarray(rows.weights * (np.square(answers - rows.y) if rows.numeric else answers != rows.y))


def _rival(start: Network, learning: Rows) -> Codebook:
    """A codebook of about the start's size that has seen only these rows."""
    return _calibrated(kmeans(learning, min(len(start), 256), None, 2, np.random.default_rng(0)), learning)


def loses_to_start(start: Network, member: Member, scores: Array) -> bool:
    """Whether the converted codebook does clearly better on the judging rows.

    It has seen their labels, so a codebook of its size that has not must do so too.
    """
    judges = member.judges
    answers = scores[: len(judges), 0] if judges.numeric else scores[: len(judges)].argmax(1)

    def beaten_by(rival: Predictor) -> bool:
        gains = _errors(judges, answers) - _errors(judges, judges.answers(rival, judges.x))
        return held_out.standard_gain(gains) > held_out.CLEAR

    if not answers.size or not beaten_by(start):
        return False
    return beaten_by(_rival(start, learning_sample(member.engine.rows, member.held)))


def start_only_remembers(start: Network, rows: Rows, answers: Array) -> bool:
    """Whether a converted codebook's lead over these classes is gone on rows that such a codebook has not seen.

    With a few rows in each cell, it gets its own rows right even if their labels are mostly noise.
    """
    folds, gains = held_out.folds(rows.y, rows.groups, constants.FOLDS, 0), list[float]()
    for fold in np.unique(folds):
        held = folds == fold
        if (picks := np.flatnonzero(held & np.isin(rows.y, rows.y[~held]))).size:
            judges, rival = rows.take(picks), _rival(start, learning_sample(rows, held))
            gains.extend(_errors(judges, answers[picks]) - _errors(judges, judges.answers(rival, judges.x)))
    return len(gains) >= 2 * constants.FOLDS and held_out.standard_gain(np.array(gains)) <= held_out.CLEAR


def best_scores(members: list[Member], state: State) -> tuple[Rows, Array]:
    """All judging rows, and what their members made of them in the best state, before learning from them."""
    found = [member.engine.result(state.arrays[f"best{number}"]) for number, member in enumerate(members)]
    scores = [
        network.outputs_of(mapped_rows(m.judges.x, own)) for m, (network, own) in zip(members, found, strict=True)
    ]
    x, y, weights = (np.concatenate([getattr(m.judges, name) for m in members]) for name in ("x", "y", "weights"))
    return Rows(x, y, weights, members[0].judges.target), np.concatenate(scores)


def tempered(network: Network, judges: Rows, scores: Array) -> Network:
    """Less sure, if held-out rows show that it was too sure. Rows that are all right are no reason to be surer."""
    return replace(network, temperature=max(1.0, temperature_of(scores, judges) ** constants.TEMPERING))


def intervals(members: list[Member], judges: Rows, scores: Array, mapping: Array | None) -> Intervals | None:
    """From single members' errors. Their average errs less, by just the variance between them."""
    x, errors = judges.thinned(1024).x, scores[:, 0] - judges.y
    found = (member.engine.result() for member in members)
    between = np.var([network.outputs_of(mapped_rows(x, own)) for network, own in found], axis=0, dtype=np.float64)
    # Medians, so that the few rows on which members differ wildly do not narrow every interval.
    shrink = max(0.5, 1 - float(np.median(between) / (np.median(errors**2) / _MEDIAN_SQUARE or 1))) ** 0.5
    return Intervals.fit(mapped_rows(judges.x, mapping), judges.y + shrink * errors, judges.y)
