"""Training a CBP network."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.cbp import ensemble, optimizers, starts
from cbptool.cbp.engine import Engine, Regularisation
from cbptool.cbp.network import Network, Perceptron
from cbptool.cbp.parameters import Rates, mapped_rows
from cbptool.cbp.stopping import EarlyStopping, Member, Pace
from cbptool.errors import UsageError
from cbptool.learning import constants
from cbptool.learning.intervals import Intervals
from cbptool.learning.loops import Loop, State
from cbptool.learning.rows import Rows
from cbptool.model.artifact import Document
from cbptool.model.model import Model
from cbptool.progress import note, warn
from cbptool.stages.common import ESTIMATE_ROWS, familiar_with
from cbptool.stages.training import checking
from cbptool.stages.training.driving import Job, drive
from cbptool.stages.training.recipe import Recipe, is_dense, recipe

_GROWTH_ROUNDS = 6
_COLLAPSE = 0.25  # The share of the rows that a collapsed network gets wrong, on top of twice its start's mistakes.
_WORSE = "Training ended clearly worse than its start, so the start is kept."


class _Outcome(NamedTuple):
    network: Network
    mapping: Array | None  # The learned metric, which rows must pass first.
    state: State
    intervals: Intervals | None = None


def _engine(job: Job, network: Network, plan: Recipe) -> Engine:
    regularisation = Regularisation(plan.jitter * plan.deviation, plan.dropout, plan.smoothing)
    engine = Engine(network, job.rows, plan.metric, plan.batch_size, job.options.optimizer == "adam", regularisation)
    engine.set_rates(plan.rates, plan.decays)
    if plan.confined:
        engine.confine(job.rows.bounds)
    return engine


def _natural_steps(network: Network, plan: Recipe) -> Rates:
    """Plain gradient descent needs a step for each kind of parameter that moves a stimulus about equally far."""
    if isinstance(network, Perceptron):
        return Rates(*((rate / plan.rates.extents) ** 2 for rate in vars(plan.rates).values()))
    reach = float(1 / np.median(network.gains))
    return Rates(centres=6 * reach, scales=1, gains=0.2, extents=1, outputs=10, biases=1, metric=0.1)


def _loop(job: Job, engine: Engine, plan: Recipe, epochs: int, state: State) -> Loop:
    options = job.options
    if options.optimizer == "adam":
        return optimizers.adam(engine, state, epochs, options.seed, options.until_correct, plan.revisit)
    steps = engine.spread(_natural_steps(engine.result()[0], plan)) * np.float32(options.rate or 1)
    return optimizers.ambp(engine, state, epochs, steps, options.until_correct)


def _grown(job: Job, network: Network, plan: Recipe, some: Rows) -> Network:
    """Short runs of training on these rows, with new units after each."""
    ceiling = job.options.k if isinstance(job.options.k, int) else 4 * len(network)
    job, some = replace(job, rows=some), some.thinned(4 * ESTIMATE_ROWS)
    for done in range(_GROWTH_ROUNDS):
        if len(network) >= ceiling:
            break
        engine, state = _engine(job, network, replace(plan, metric="none")), State()
        state.clock = job.clock(0.1)
        for _ in _loop(job, engine, plan, max(1, plan.epochs // _GROWTH_ROUNDS), state):
            pass
        more = -(-(ceiling - len(network)) // (_GROWTH_ROUNDS - done))
        network = starts.allocated(engine.result()[0], some.x, some.y, more)
    return network


def _start(job: Job, network: Network, plan: Recipe, some: Rows, number: int = 0) -> Network:
    options = job.options
    if network.sharp and plan.epochs:
        owners = network.outputs.argmax(1)
        network = starts.relaxed(network, some.x, plan.width, plan.vote)
        if options.widths == "rival":
            network = starts.with_rival_widths(network, owners, plan.width)
    elif options.init is None and (options.width or options.widths != "common"):
        raise UsageError("--width and --widths set a network's start, and this one is trained already")
    if plan.scatter:
        network = ensemble.scattered(network, plan.scatter, np.random.default_rng([options.seed, number]))
    if options.shape == "spherical" and network.scales is not None:
        raise UsageError("--shape spherical does not apply to a network of elliptical units")
    if options.shape == "elliptical" and network.scales is None:
        network = replace(network, scales=np.ones(network.centres.shape))
    if network.scales is not None and plan.metric == "full":
        raise UsageError("a network of elliptical units takes --metric none or diagonal")
    return network


def _answers(network: Network, rows: Rows, mapping: Array | None = None) -> Array:
    return rows.each_row(lambda x: rows.answers(network, mapped_rows(x, mapping)))


def _cap_jitter(job: Job, plan: Recipe, network: Network) -> Recipe:
    """Among tight clusters, the usual noise would silence every unit."""
    if job.options.jitter is not None or isinstance(network, Perceptron):
        return plan
    most_noise = (0.5 / network.column_gains().sum(1).mean()) ** 0.5
    return replace(plan, jitter=min(plan.jitter, most_noise / plan.deviation))


def _driven(job: Job, start: Model, plan: Recipe, engines: list[Engine], loop: Callable[[State], Loop]) -> _Outcome:
    def result() -> ensemble.Mapped:
        return ensemble.averaged([engine.result() for engine in engines])

    def answers(_: State, x: Array) -> Array:
        network, mapping = result()
        return job.rows.answers(network, mapped_rows(x, mapping))

    state = drive(job, start, plan.epochs, loop, answers)
    if "diverged" in state.numbers and state.clock() < 1 and job.rows.unit:
        warn("Training diverged or did not improve, so the best earlier state is kept; try a lower --rate.")
    return _Outcome(*result(), state)


def _on_all_rows(job: Job, model: Model, given: Network, plan: Recipe, some: Rows) -> tuple[_Outcome, Recipe]:
    # Under the paper's rule the start competes too, as it was before its gain was relaxed.
    allowed = int((_answers(given, job.rows) != job.rows.y).sum()) if job.options.until_correct else None
    plan = replace(plan, epochs=0) if allowed == 0 else plan
    network = _start(job, given, plan, some)
    plan = _cap_jitter(job, plan, network)
    if not plan.epochs:
        return _Outcome(network, None, State()), plan
    network = _grown(job, network, plan, job.rows) if job.options.grow else network
    engine = _engine(job, network, plan)
    loop = partial(_loop, job, engine, plan, plan.epochs)
    outcome = _driven(job, model.changed(classifier=network), plan, [engine], loop)
    kept = _began(outcome.state) and (allowed is None or outcome.state.numbers["best"] <= allowed)
    if kept and _collapsed(outcome, given, some):
        warn(_WORSE)
        kept = False
    return outcome if kept else _Outcome(given, None, outcome.state), plan


def _collapsed(outcome: _Outcome, given: Network, some: Rows) -> bool:
    """Whether training ended far worse than its start. Regularisation alone may double the mistakes on these rows."""
    answers = _answers(outcome.network, some, outcome.mapping)
    error = some.error(answers)
    if "diverged" in outcome.state.numbers:  # Then no allowance is due.
        return error > some.error(_answers(given, some))
    worse = not some.numeric and error > _COLLAPSE and error > 2 * some.error(_answers(given, some)) + _COLLAPSE
    return worse and not (given.sharp and checking.start_only_remembers(given, some, answers))


def _began(state: State) -> bool:
    """Whether any step was taken before time ran out."""
    return bool(state.epoch or state.numbers.get("piece"))


def _stopping(job: Job, members: list[Member], plan: Recipe, state: State) -> EarlyStopping:
    pace = Pace(plan.epochs, job.options.seed, plan.revisit, plan.tolerance, plan.leniency, job.valid is not None)
    return EarlyStopping(members, state, pace)


def _members(job: Job, given: Network, plan: Recipe, folds: list[Array]) -> tuple[list[Member], Recipe]:
    rows, members = job.rows, list[Member]()
    for number, held in enumerate(folds):
        some, network = checking.learning_sample(rows, held), given
        if given.sharp:
            network = checking.with_own_votes(ensemble.share_of(given, number, len(folds)), some)
        network = _start(job, network, plan, some, number)
        plan = _cap_jitter(job, plan, network)
        network = _grown(job, network, plan, rows.take(np.flatnonzero(~held))) if job.options.grow else network
        members.append(Member(_engine(job, network, plan), held, job.valid or rows.take(np.flatnonzero(held))))
    return members, plan


def _checked(job: Job, model: Model, given: Network, plan: Recipe, folds: list[Array]) -> tuple[_Outcome, Recipe]:
    """Train with early stopping, a member for each of these masks of held-out rows."""
    rows, (members, plan) = job.rows, _members(job, given, plan, folds)
    engines, stopping = [member.engine for member in members], partial(_stopping, job, members, plan)
    outcome = _driven(job, model, plan, engines, lambda state: stopping(state).loop())
    (judges, scores), state = checking.best_scores(members, outcome.state), outcome.state
    if not _began(state):
        return _Outcome(given, None, state, model.intervals), plan
    if given.sharp and checking.loses_to_start(given, members[0], scores):
        warn(_WORSE)
        return _Outcome(given, None, state, model.intervals), plan
    if not state.numbers["best_epoch"] and rows.unit:
        note("Training gained nothing on held-out rows, so the columns may say little about the label.")
    if rows.numeric:
        return outcome._replace(intervals=checking.intervals(members, judges, scores, outcome.mapping)), plan
    return outcome._replace(network=checking.tempered(outcome.network, judges, scores)), plan


def _is_small(job: Job) -> bool:
    """Too small to spare rows or to tell where to stop, but large enough to show that there is something to learn."""
    free = job.valid is None and job.options.shape is None and not job.rows.numeric
    return free and constants.SMALL_ROWS / 10 <= len(job.rows) < constants.SMALL_ROWS


def _has_rare_class(job: Job) -> bool:
    """One that too few held-out rows speak for: they would stop the run before its spheres have risen."""
    if job.valid is not None or job.rows.numeric:
        return False
    return min(map(len, job.rows.members)) < min(constants.RARE_ROWS, constants.RARE_SHARE * len(job.rows))


def _trained(job: Job, model: Model, some: Rows) -> tuple[_Outcome, Recipe]:
    given, options, dense = model.classifier, job.options, is_dense(job.rows, model.preprocessing)
    assert isinstance(given, Network)
    planned = partial(recipe, options, job.rows, given, starts.deviation(some.x), dense)
    plan = planned(checked=True)
    checks = options.stops_early and (plan.elliptical or not _has_rare_class(job))
    folds = checking.held_rows(job, plan) if checks else None
    if folds and _is_small(job):
        state = State(clock=job.clock(0.3))
        if dense or _stopping(job, *_members(job, given, plan, folds), state).finds_signal():
            folds = None
    if folds:
        return _checked(job, model, given, plan, folds)
    return _on_all_rows(job, model, given, planned(checked=False), some)


def backpropagate(job: Job, model: Model) -> tuple[Model, Document]:
    rows, some = job.rows, job.rows.thinned(ESTIMATE_ROWS)
    (network, mapping, state, intervals), plan = _trained(job, model, some)
    answers = _answers(network, rows, mapping)
    if rows.numeric and state.epoch and not network.sharp:
        # Predictions are means, which a heavy tail is slow to teach.
        shift = rows.mean(rows.y - answers)
        network, answers = replace(network, biases=network.biases + shift), answers + shift
    settings = ("batch_size", "metric", "jitter", "dropout", "smoothing", "members")
    report = {
        "epochs": state.epoch,
        "rmse" if rows.numeric else "error": rows.error(answers),
        "curve": state.curves,
        "settings": {name: getattr(plan, name) for name in settings},
    }
    if "best_epoch" in state.numbers:
        report["best_epoch"] = int(state.numbers["best_epoch"])
    preprocessing = model.preprocessing if mapping is None else model.preprocessing.with_map(mapping)
    model = model.with_classifier(network, preprocessing).changed(intervals=intervals)
    return familiar_with(model, mapped_rows(some.x, mapping)), report
