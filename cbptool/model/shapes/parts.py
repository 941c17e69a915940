"""The stored shapes of a model's target, and of the parts that it may have beside its predictor."""

import math

from cbptool.model.shapes.base import Members, Shape, among, list_of, positive, require
from cbptool.model.shapes.profile import FAMILIARITY, PROFILE


def _classes(members: Members, sizes: dict[str, int]) -> None:
    names = members["names"]
    require(len(members["shares"]) in (0, len(names)) and members["positive"] in ["", *names], "the classes are wrong")
    require(members["threshold"] is None or (len(names) == 2 and 0 <= members["threshold"] <= 1), "a wrong threshold")
    sizes["c"] = len(names)


def _intervals(members: Members, sizes: dict[str, int]) -> None:
    sources = members["sources"]
    inside = sources.dtype.kind == "i" and ((sources >= 0) & (sources <= sizes["f"])).all()
    require(inside and sizes["b"] == sizes["e"] + 2, "the intervals are for other features")


TARGETS = {
    "classes": Shape(
        "learning.target:Classes",
        {
            "names": list_of(str),
            "label_type": among(["text", "int", "float", "bool"]),
            "shares": list_of(int | float),
            "positive": lambda name: isinstance(name, str),
            "threshold": lambda value: isinstance(value, int | float | None),
        },
        more=_classes,
    ),
    "number": Shape(
        "learning.target:Number",
        {"mean": math.isfinite, "deviation": lambda value: 0 <= value < math.inf},
        more=lambda _, sizes: sizes.update(c=1),
    ),
}

SHAPES = {
    "background": Shape("effects.background:Background", arrays={"values": "pw", "gaps": "pw"}),  # w: before the steps
    "familiarity": FAMILIARITY,
    "profile": PROFILE,
    "intervals": Shape(
        "learning.intervals:Intervals",
        {"rows": positive},
        {"sources": "k*", "edges": "ke*", "factors": "kb*", "quantiles": "q"},
        more=_intervals,
    ),
}
"""Each is a field of the model and a key of its document, under its kind, and may be absent."""
