"""Training an FSM network."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from cbptool.errors import UsageError
from cbptool.fsm import learning
from cbptool.fsm.network import FsmNetwork
from cbptool.learning.calibration import fit_temperature
from cbptool.learning.held_out import held_out
from cbptool.learning.loops import Loop, State
from cbptool.model.artifact import Document
from cbptool.model.model import Model
from cbptool.options.stages import FsmOptions
from cbptool.progress import hushed
from cbptool.stages.common import ESTIMATE_ROWS
from cbptool.stages.init_fsm import finished, started
from cbptool.stages.training import recipe
from cbptool.stages.training.driving import Job, drive

_HELD_SHARE = 0.25


def _held_out_temperature(job: Job, start: FsmNetwork, loop: Callable[..., Loop]) -> float:
    """That of a network like this one, which is made and trained without the rows that set it."""
    rows, options = job.rows.thinned(ESTIMATE_ROWS), job.options
    held = held_out(rows.y, rows.groups, _HELD_SHARE, options.seed)
    rest, judges = rows.take(np.flatnonzero(~held)), rows.take(np.flatnonzero(held))
    if not len(judges) or not all(map(len, rest.members)) or job.clock(1)() >= 1:
        return 0.0
    rotation = "full" if start.axes is not None else "axis" if start.rotated else "none"
    like = FsmOptions(
        k=max(len(start), start.class_count), rotation=rotation, transfer=start.transfer, seed=options.seed
    )
    dispersion = "density" if start.heights.any() or start.transfer == "rectangular" else "range"
    with hushed():
        twin, state = started(rest, like.changed(dispersion=dispersion)), State(clock=job.clock(0.5))
    for _ in loop(twin, rest, state):
        pass
    return fit_temperature(twin.with_arrays(state.arrays), judges)


def learn(job: Job, model: Model) -> tuple[Model, Document]:
    start, options, rows = model.classifier, job.options, job.rows
    assert isinstance(start, FsmNetwork)
    start = replace(start, ceiling=int(options.k or start.ceiling))
    if (ceiling := start.ceiling or max(len(start), recipe.most_nodes(rows))) < len(start):
        raise UsageError(f"-k {ceiling} is the most nodes, and this network has {len(start):,} already")
    epochs = recipe.fsm_epochs(rows) if options.epochs is None else options.epochs
    loop = partial(learning.learn, epochs=epochs, ceiling=ceiling, rate=options.rate or 1.0, seed=options.seed)
    state = drive(
        job, model, epochs, partial(loop, start, rows), lambda now, x: start.with_arrays(now.arrays).decide(x)
    )
    model, report = finished(rows, model, start.with_arrays(state.arrays))
    network = model.classifier
    assert isinstance(network, FsmNetwork)
    if epochs and not recipe.neighbours_tell(rows):
        # The nodes have then fitted noise, and their own rows overrate them.
        temperature = max(network.temperature, _held_out_temperature(job, start, loop))
        model = model.changed(classifier=replace(network, temperature=temperature))
    return model, report | {"epochs": state.epoch, "curve": state.curves}
