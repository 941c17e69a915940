"""The stored shape of a mixed network.

Its axes: o for scores, s for slots, n for conditions, r for rules, d for their depth, u for prototypes, g for groups.
"""

from typing import Any

import numpy as np

from cbptool.model.shapes.base import Members, Shape, among, require

_GROUPS, _DEEPEST = 32, 16
_INTEGERS = ("levels", "starts", "groups", "condition_masks", "rules")


def _check_slots(members: Members, sizes: dict[str, int]) -> None:
    starts, levels, groups = members["starts"], members["levels"], members["groups"]
    require(len(starts) == sizes["f"] + 1 and starts[0] == 0 and starts[-1] == sizes["s"], "starts is out of range")
    require(((starts >= 0) & (starts <= sizes["s"])).all() and (np.diff(starts) >= 2).all(), "starts is out of order")
    require(((levels == 0) | (levels == np.diff(starts) - 1)).all(), "the slots are for other levels")
    require(((groups >= 0) & (groups < _GROUPS)).all(), "groups is out of range")
    require(sizes["g"] == (np.maximum.reduceat(groups, starts[:-1]) + 1).sum(), "the costs are for other groups")
    rising = members["knots"][1:] > members["knots"][:-1]
    rising[starts[1:] - 2] = rising[starts[1:-1] - 1] = True  # Into and out of a gap's slot.
    require(rising.all(), "knots is out of order")


def _check_rules(members: Members, sizes: dict[str, int]) -> None:
    rules, masks, edges = members["rules"], members["condition_masks"], members["condition_edges"]
    require(0 < sizes["d"] <= _DEEPEST and ((rules >= -1) & (rules < sizes["n"])).all(), "rules is out of range")
    require((rules[:, 0] >= 0).all() and (np.diff(np.minimum(rules, 0)) <= 0).all(), "a rule lacks a condition")
    require(((masks >= 0) & (masks < 2**_GROUPS)).all(), "condition_masks is out of range")
    require(sizes["e"] == 2 and (edges[:, 0] != edges[:, 1]).all(), "a condition has no edge")


def _check(members: Members, sizes: dict[str, int]) -> None:
    require(all(members[name].dtype.kind == "i" for name in _INTEGERS), "an index is no integer")
    require(members["classes"] != 1 and max(1, members["classes"]) == sizes["c"], "it is for other classes")
    require(sizes["o"] == (sizes["c"] if sizes["c"] > 2 else 1), "the scores are for other classes")
    _check_slots(members, sizes)
    _check_rules(members, sizes)


def _counts(members: Members) -> dict[str, Any]:
    curved = np.logical_or.reduceat(members["curves"].any(1), members["starts"][:-1])
    parts = {"curves": int(curved.sum()), "rules": len(members["rules"]), "prototypes": len(members["votes"])}
    return {"units": sum(parts.values()), "parts": parts}


SHAPES = {
    "mixed": Shape(
        "mixed.network:MixedNetwork",
        {"classes": lambda classes: type(classes) is int and among(range(10**5))(classes)},
        {"bias": "o", "levels": "f", "starts": "t", "curves": "so"}
        | dict.fromkeys(("knots", "shares", "places", "groups"), "s")
        | {"condition_columns": "n*", "condition_masks": "n*", "condition_edges": "ne*"}
        | {"rules": "rd*", "effects": "ro*"}
        | {"centres": "uf*", "weights": "uf*", "costs": "ug*", "extents": "u*", "votes": "uo*"},
        indices={"condition_columns": "f"},
        more=_check,
        counts=_counts,
    )
}
