"""The settings that `--tune` tries: each a step away from the defaults, in one direction."""

from typing import Any

from cbptool.learning import constants
from cbptool.learning.rows import Rows
from cbptool.options.stages import TrainOptions
from cbptool.stages.training import recipe

Changes = dict[str, Any]


def _for_cbp(sample: Rows, dense: bool, options: TrainOptions) -> list[Changes]:
    """The other shape of unit, since no rule knows which suits a table; then size, noise and the other settings."""
    rows, columns = sample.x.shape
    larger = {"k": min(rows, 2 * recipe.units(sample))}
    small = rows < constants.SMALL_ROWS and not sample.numeric
    elliptical = options.init == "vq" and recipe.takes_ellipses(options, dense or small)
    steps: list[Changes] = [
        {"shape": "spherical" if elliptical else "elliptical"},
        larger | {"dropout": 0.3},
        larger | {"dropout": 0.0, "jitter": 0.0},
        {"rate": 2.0 if elliptical else 0.4},
        {"activation": "sigmoid"} if options.init == "vq" else {},
        {"scale": "standard"},
    ]
    affords_a_matrix = columns <= recipe.FULL_MATRIX_COLUMNS and options.shape != "elliptical"
    return [*steps, {"metric": "full"}] if affords_a_matrix else steps


def _for_fsm(sample: Rows, options: TrainOptions) -> list[Changes]:
    nodes, classes = recipe.nodes(sample), len(sample.classes)
    steps: list[Changes] = [{"k": max(classes, nodes // 2)}, {"k": 4 * nodes}, {"rate": 0.3}, {"scale": "standard"}]
    turnings = sorted({"none", "axis"} - {recipe.rotation(sample, options.transfer)})
    return steps + [{"rotation": turning} for turning in turnings if options.init == "fsm"]


def candidates(sample: Rows, dense: bool, options: TrainOptions) -> list[Changes]:
    """The defaults first. What the user has set stays as it is."""
    fixed = (
        options.given().keys()
        | ({"k"} if options.from_ is not None else set())
        | ({"shape"} if options.metric == "full" else set())
    )
    found: list[Changes] = [{}]
    for step in _for_fsm(sample, options) if options.init in ("fsm", "empty") else _for_cbp(sample, dense, options):
        free = {name: value for name, value in step.items() if name not in fixed}
        if free not in found:
            found.append(free)
    return found
