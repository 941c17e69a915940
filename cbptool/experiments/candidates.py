"""The settings that `--tune` tries: each a step away from the defaults, in one direction."""

from typing import Any

from cbptool.learning.rows import Rows
from cbptool.options.stages import TrainOptions
from cbptool.stages.training import recipe

Changes = dict[str, Any]


def _for_cbp(sample: Rows, options: TrainOptions) -> list[Changes]:
    units = options.k if isinstance(options.k, int) else recipe.units(sample)
    usual = recipe.recipe(options, sample, units, 1.0, direct=False)
    rows, columns = sample.x.shape
    larger = {"k": min(rows, round(1.6 * units)), "epochs": round(1.5 * usual.epochs)}
    steps: list[Changes] = [
        larger | {"dropout": round(usual.dropout + 0.1, 2), "jitter": round(1.6 * usual.jitter, 3)},
        larger | {"dropout": round(usual.dropout / 3, 2), "jitter": 0.0},
        {"rate": 0.4},
        {"shape": "elliptical"},
        {"metric": "none"},
        {"scale": "standard"},
    ]
    affords_a_matrix = columns <= recipe.FULL_MATRIX_COLUMNS and options.shape == "spherical"
    return [*steps, {"metric": "full"}] if affords_a_matrix else steps


def _for_fsm(sample: Rows, options: TrainOptions) -> list[Changes]:
    nodes, classes = recipe.nodes(sample), len(sample.classes)
    steps: list[Changes] = [{"k": max(classes, nodes // 2)}, {"k": 4 * nodes}, {"rate": 0.3}, {"scale": "standard"}]
    turnings = sorted({"none", "axis"} - {recipe.rotation(sample, options.transfer)})
    return steps + [{"rotation": turning} for turning in turnings if options.init == "fsm"]


def candidates(sample: Rows, options: TrainOptions) -> list[Changes]:
    """The defaults first. What the user has set stays as it is."""
    fixed = (
        options.given().keys()
        | ({"k"} if options.from_ is not None else set())
        | ({"shape"} if options.metric == "full" else set())
    )
    found: list[Changes] = [{}]
    for step in (_for_fsm if options.init in ("fsm", "empty") else _for_cbp)(sample, options):
        free = {name: value for name, value in step.items() if name not in fixed}
        if free not in found:
            found.append(free)
    return found
