"""The quality gates of `eval`, which give a script a status to act on."""

from cbptool.errors import GateError, ModelError, UsageError, listing, quote
from cbptool.model.artifact import Document
from cbptool.model.model import Model
from cbptool.options.using import EvalOptions
from cbptool.progress import warn

_GATES = {"classes": ("min_accuracy", "min_recall", "min_auc"), "number": ("max_rmse",)}


def check_fit(model: Model, options: EvalOptions) -> None:
    """Refuse, before any work, a gate that this model has no figure for."""
    for gate in (gate for gates in _GATES.values() for gate in gates if getattr(options, gate) is not None):
        if not model.calibrated:
            raise ModelError(
                f"a codebook without classes cannot meet {options.flag(gate)}; pass it through cbptool calibrate first"
            )
        if gate not in _GATES[task := model.require_target().kind]:
            predicts, fitting = "a number" if task == "number" else task, " or ".join(map(options.flag, _GATES[task]))
            raise UsageError(f"{options.flag(gate)} does not fit a model that predicts {predicts}; pass {fitting}")


def _check_recall(result: Document, least: float) -> None:
    recalls = {name: figures["recall"] for name, figures in result["per_class"].items()}
    worst = min((name for name in recalls if recalls[name] is not None), key=recalls.__getitem__)
    if recalls[worst] < least:
        raise GateError(f"the recall of {recalls[worst]:.4g} for class {quote(worst)} is below --min-recall {least:g}")
    if absent := [name for name, recall in recalls.items() if recall is None]:
        warn(f"--min-recall could not check the class {listing(absent)}, which has no rows here.")


def _check_auc(auc: float | None, least: float) -> None:
    if auc is None:
        raise GateError("these rows are all of one class, so they have no AUC to meet --min-auc")
    if not auc >= least:
        raise GateError(f"the AUC of {auc:.4g} is below --min-auc {least:g}")


def check(result: Document, options: EvalOptions) -> None:
    if options.min_accuracy is not None and result["accuracy"] < options.min_accuracy:
        raise GateError(f"the accuracy of {result['accuracy']:.4g} is below --min-accuracy {options.min_accuracy:g}")
    if options.min_recall is not None:
        _check_recall(result, options.min_recall)
    if options.min_auc is not None:
        _check_auc(result["auc"], options.min_auc)
    if options.max_rmse is not None and not result["rmse"] <= options.max_rmse:
        raise GateError(f"the RMSE of {result['rmse']:.6g} is above --max-rmse {options.max_rmse:g}")
