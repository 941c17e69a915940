"""What each part of a stored model must hold. Kernels check no bounds, so every shape is checked on loading."""

from cbptool.model.shapes import mixed, networks, parts, steps

STEPS = steps.SHAPES
PREDICTORS = networks.SHAPES | mixed.SHAPES
TARGETS = parts.TARGETS
SHAPES = STEPS | PREDICTORS | TARGETS | parts.SHAPES
