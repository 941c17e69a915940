"""Training an FSM network."""

from dataclasses import replace
from functools import partial

from cbptool.errors import UsageError
from cbptool.fsm import learning
from cbptool.fsm.network import FsmNetwork
from cbptool.model.artifact import Document
from cbptool.model.model import Model
from cbptool.stages.init_fsm import finished
from cbptool.stages.training import recipe
from cbptool.stages.training.driving import Job, drive


def learn(job: Job, model: Model) -> tuple[Model, Document]:
    start, options, rows = model.classifier, job.options, job.rows
    assert isinstance(start, FsmNetwork)
    start = replace(start, ceiling=int(options.k or start.ceiling))
    if (ceiling := start.ceiling or max(len(start), recipe.most_nodes(rows))) < len(start):
        raise UsageError(f"-k {ceiling} is the most nodes, and this network has {len(start):,} already")
    epochs = recipe.fsm_epochs(rows) if options.epochs is None else options.epochs
    loop = partial(
        learning.learn, start, rows, epochs=epochs, ceiling=ceiling, rate=options.rate or 1.0, seed=options.seed
    )
    state = drive(job, model, epochs, loop, lambda state, x: start.with_arrays(state.arrays).decide(x))
    model, report = finished(rows, model, start.with_arrays(state.arrays))
    return model, report | {"epochs": state.epoch, "curve": state.curves}
