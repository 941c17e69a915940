"""The stored shapes of codebooks, CBP networks and FSM networks. u counts their units."""

from cbptool.model.shapes.base import Members, Shape, among, positive, require
from cbptool.system import limits


def _check_units(_: Members, sizes: dict[str, int]) -> None:
    require(sizes["u"] <= limits.UNITS, f"it has more than {limits.UNITS:,} units")


def _codebook(members: Members, sizes: dict[str, int]) -> None:
    _check_units(members, sizes)
    require("shares" not in members or "owners" in members, "shares need owners")
    require(("means" in members) == ("spreads" in members), "means and spreads come together")
    require("means" not in members or (sizes.get("c") == 1 and "owners" not in members), "means are for a number")


def _fsm(members: Members, sizes: dict[str, int]) -> None:
    _check_units(members, sizes)
    require(members["class_count"] == sizes["c"], "the nodes are for other classes")
    require(sizes.get("a") in (None, sizes["f"] - 1), "the angles are for other features")


SHAPES = {
    "codebook": Shape(
        "vq.codebook:Codebook",
        arrays={"centres": "uf", "masses": "u", "owners": "u?", "shares": "uc?", "radii": "u?", "gains": "u?"}
        | {"means": "u?", "spreads": "u?"},
        indices={"owners": "c"},
        more=_codebook,
    ),
    "cbp": Shape(
        "cbp.network:restored",
        {"activation": among(["gaussian", "sigmoid"]), "sharp": among([True, False]), "temperature": positive},
        {"centres": "uf", "gains": "u", "extents": "u", "outputs": "uc", "biases": "c"}
        | {"scales": "uf?", "slopes": "uf?", "radii": "u?"},
        more=_check_units,
    ),
    "fsm": Shape(
        "fsm.network:FsmNetwork",
        {
            "transfer": among(["gaussian", "biradial", "rectangular"]),
            "class_count": among(range(1, 10**5)),
            "temperature": positive,
            "ceiling": among(range(limits.UNITS + 1)),
        },
        {"centres": "uf", "widths": "uf", "owners": "u", "masses": "u", "heights": "u"}
        | {"angles": "ua?*", "axes": "uff?"},
        indices={"owners": "c"},
        more=_fsm,
    ),
}
