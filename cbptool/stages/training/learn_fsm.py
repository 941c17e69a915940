"""Training an FSM network."""

from functools import partial

from cbptool.errors import UsageError
from cbptool.fsm import learning
from cbptool.fsm.network import FsmNetwork
from cbptool.model.artifact import Document
from cbptool.model.model import Model
from cbptool.stages.init_fsm import finished
from cbptool.stages.training import recipe
from cbptool.stages.training.driving import Job, drive
from cbptool.vq.rows import Rows


def _ceiling(job: Job, model: Model) -> int:
    """-k; else the budget that the network was made under; else the rule's."""
    budgets = [job.options.k, *(stage["options"].get("k") for stage in reversed(model.stages))]
    usual = max(len(model.classifier), recipe.most_nodes(job.sample))
    return next((budget for budget in budgets if isinstance(budget, int)), usual)


def learn(job: Job, model: Model) -> tuple[Model, Document]:
    start, options, sample = model.classifier, job.options, job.sample
    assert isinstance(start, FsmNetwork)
    if (ceiling := _ceiling(job, model)) < len(start):
        raise UsageError(f"-k {ceiling} is the most nodes, and this network has {len(start):,} already")
    epochs = recipe.fsm_epochs(sample) if options.epochs is None else options.epochs
    rows = Rows(sample.x, sample.weights, sample.labels)
    loop = partial(
        learning.learn, start, rows, epochs=epochs, ceiling=ceiling, rate=options.rate or 1.0, seed=options.seed
    )
    state = drive(job, model, epochs, loop, lambda state, x: start.with_arrays(state.arrays).decide(x))
    model, report = finished(sample, model, start.with_arrays(state.arrays))
    return model, report | {"epochs": state.epoch, "curve": state.curves}
