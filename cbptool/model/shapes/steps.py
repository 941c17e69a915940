"""The stored shapes of the steps of preprocessing. Each check leaves the width after the step in f."""

from cbptool.model.shapes.base import Members, Shape, among, positive, require

_SIDE = among(range(1, 10**5))


def _strokes(members: Members, sizes: dict[str, int]) -> None:
    require(members["height"] * members["width"] == sizes["i"], "the image has the wrong size")
    sizes["f"] = 8 * members["grid"] ** 2


def _rank(_: Members, sizes: dict[str, int]) -> None:
    require(sizes["f"] == sizes["i"], "the ranks are for other columns")


SHAPES = {
    "strokes": Shape(
        "features.steps:Strokes",
        {"height": _SIDE, "width": _SIDE, "grid": among(range(1, 17)), "span": positive, "blur": positive},
        more=_strokes,
    ),
    "root": Shape("features.steps:Root", more=lambda _, sizes: sizes.update(f=sizes["i"])),
    "shift": Shape(
        "features.steps:Shift",
        arrays={"kept": "f", "centre": "f", "scale": "f", "constants": "i", "low": "f?", "high": "f?"},
        indices={"kept": "i"},
    ),
    "rank": Shape("features.steps:Rank", arrays={"knots": "kf", "values": "kf", "outside": "f"}, more=_rank),
    "project": Shape("features.steps:Project", arrays={"matrix": "if"}),
}


def check_order(kinds: list[str], predictor: str) -> None:
    """Only a shift makes the float32 that later steps and most predictors take."""
    shifted = kinds[:1] == ["shift"] or kinds[:2] in (["strokes", "shift"], ["root", "shift"])
    require(shifted or (predictor == "mixed" and not kinds), "the steps must start with a shift")
