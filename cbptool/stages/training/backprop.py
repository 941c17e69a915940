"""Training a CBP network."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.cbp import optimizers, starts
from cbptool.cbp.engine import Engine, Regularisation
from cbptool.cbp.network import Network, Perceptron
from cbptool.cbp.parameters import Rates, mapped_rows
from cbptool.errors import UsageError
from cbptool.learning.held_out import held_out
from cbptool.learning.intervals import Intervals
from cbptool.learning.loops import Loop, State
from cbptool.learning.rows import Rows
from cbptool.model.artifact import Document
from cbptool.model.model import Model
from cbptool.progress import warn
from cbptool.stages.common import ESTIMATE_ROWS, familiar_with
from cbptool.stages.training.driving import Job, drive
from cbptool.stages.training.recipe import Recipe, recipe

_GROWTH_ROUNDS = 6


class _Outcome(NamedTuple):
    network: Network
    mapping: Array | None  # The learned metric, which rows must pass first.
    state: State


def _engine(job: Job, network: Network, plan: Recipe) -> Engine:
    regularisation = Regularisation(plan.jitter * plan.deviation, plan.dropout, plan.smoothing)
    engine = Engine(network, job.rows, plan.metric, plan.batch_size, job.options.optimizer == "adam", regularisation)
    engine.set_rates(plan.rates, plan.decays)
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
    return optimizers.ambp(
        engine,
        state,
        epochs,
        engine.spread(_natural_steps(engine.result()[0], plan)) * np.float32(options.rate or 1),
        options.until_correct,
    )


def _grown(job: Job, network: Network, plan: Recipe) -> Network:
    """Short runs of training, with new units after each."""
    some = job.rows.thinned(4 * ESTIMATE_ROWS)
    ceiling = job.options.k if isinstance(job.options.k, int) else 4 * len(network)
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


def _start(job: Job, network: Network, plan: Recipe, some: Rows) -> Network:
    options = job.options
    if network.sharp and plan.epochs:
        owners = network.outputs.argmax(1)
        network = starts.relaxed(network, some.x, plan.width, plan.vote)
        if options.widths == "rival":
            network = starts.with_rival_widths(network, owners, plan.width)
    elif options.init is None and (options.width or options.widths != "common"):
        raise UsageError("--width and --widths set a network's start, and this one is trained already")
    if options.shape == "elliptical" and network.scales is None:
        network = replace(network, scales=np.ones(network.centres.shape))
    if network.scales is not None and plan.metric == "full":
        raise UsageError("a network of elliptical units takes --metric none or diagonal")
    return network


def _answers(network: Network, rows: Rows, mapping: Array | None = None) -> Array:
    return rows.each_row(lambda x: rows.answers(network, mapped_rows(x, mapping)))


def _cap_jitter(plan: Recipe, network: Network) -> Recipe:
    """Among tight clusters, the usual noise would silence every unit."""
    loudest = (0.5 / network.column_gains().sum(1).mean()) ** 0.5
    return replace(plan, jitter=min(plan.jitter, loudest / plan.deviation))


def _optimised(job: Job, model: Model, network: Network, plan: Recipe) -> _Outcome:
    network = _grown(job, network, plan) if job.options.grow else network
    engine = _engine(job, network, plan)
    loop = partial(_loop, job, engine, plan, plan.epochs)
    state = drive(job, replace(model, classifier=network), plan.epochs, loop, lambda _, x: engine.decide(x))
    if "diverged" in state.numbers and state.clock() < 1:
        warn("Training diverged or did not improve, so the best earlier state is kept; try a lower --rate.")
    return _Outcome(*engine.result(), state)


def _trained(job: Job, model: Model, some: Rows) -> tuple[_Outcome, Recipe]:
    given, options = model.classifier, job.options
    assert isinstance(given, Network)
    plan = recipe(options, job.rows, len(given), starts.deviation(some.x), direct=isinstance(given, Perceptron))
    # Under the paper's rule the start competes too, as it was before its gain was relaxed.
    allowed = int((_answers(given, job.rows) != job.rows.y).sum()) if options.until_correct else None
    plan = replace(plan, epochs=0) if allowed == 0 else plan
    network = _start(job, given, plan, some)
    plan = _cap_jitter(plan, network) if options.jitter is None and not isinstance(network, Perceptron) else plan
    if not plan.epochs:
        return _Outcome(network, None, State()), plan
    outcome = _optimised(job, model, network, plan)
    began = outcome.state.epoch or outcome.state.numbers.get("step")
    kept = began and (allowed is None or outcome.state.numbers["best"] <= allowed)
    return outcome if kept else _Outcome(given, None, outcome.state), plan


def _intervals(job: Job, model: Model, some: Rows, mapping: Array | None) -> Intervals | None:
    """From a second network, which has not learned from the rows that set them."""
    held = held_out(job.rows.y, job.rows.groups, 0.15, job.options.seed)
    if not job.rows.numeric or job.options.epochs is not None or not held.any():
        return None
    rest, rows = job.rows.take(np.flatnonzero(~held)), job.rows.take(np.flatnonzero(held))
    second = _trained(replace(job, rows=rest, options=job.options.changed(checkpoint=None)), model, some)[0]
    return Intervals.fit(mapped_rows(rows.x, mapping), _answers(second.network, rows, second.mapping), rows.y)


def backpropagate(job: Job, model: Model) -> tuple[Model, Document]:
    some = job.rows.thinned(ESTIMATE_ROWS)
    (network, mapping, state), plan = _trained(job, model, some)
    x = mapped_rows(some.x, mapping)
    preprocessing = model.preprocessing if mapping is None else model.preprocessing.with_map(mapping)
    report = {
        "epochs": state.epoch,
        "rmse" if job.rows.numeric else "error": job.rows.error(_answers(network, job.rows, mapping)),
        "curve": state.curves,
        "settings": {name: getattr(plan, name) for name in ("batch_size", "metric", "jitter", "dropout", "smoothing")},
    }
    intervals = _intervals(job, model, some, mapping)
    model = replace(model.with_classifier(network, preprocessing), intervals=intervals)
    return familiar_with(model, x), report
