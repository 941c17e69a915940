"""The stored shape of a mixed network."""

from cbptool.model.shapes.base import Shape

SHAPES: dict[str, Shape] = {}
