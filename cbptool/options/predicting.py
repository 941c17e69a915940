"""The options of the commands that answer for single rows."""

from collections.abc import Sequence

from cbptool.options.base import option
from cbptool.options.stages import RunOptions

_OUTPUT = "Output"


class PredictOptions(RunOptions):
    proba: bool = option(False, bool, "Add each class's probability.", _OUTPUT)
    reject: float | None = option(
        None,
        float,
        "Add a status: ambiguous below this top probability, unfamiliar, incomplete, invalid or ok.",
        _OUTPUT,
        high=1,
    )
    reasons: int | None = option(
        None, int, "Add this many columns that push most towards the positive or predicted class.", _OUTPUT, low=1
    )
    keep: Sequence[str] = option((), tuple, "An input column to pass through. Repeatable.", _OUTPUT, metavar="COL")
    threshold: float | None = option(
        None, float, "Predict the positive class from this probability on. Default: the model's.", _OUTPUT, high=1
    )
    interval: float | None = option(
        None,
        float,
        "For a number, add low and high, which hold this share of true values.",
        _OUTPUT,
        low=0.01,
        high=0.999,
    )
    distance: bool = option(False, bool, "Add the distance to the nearest prototype.", _OUTPUT)

    @property
    def about_distances(self) -> bool:
        """Whether something is asked that a codebook can answer before it has classes."""
        return self.distance or self.reject is not None or self.reasons is not None


class ExplainOptions(RunOptions):
    row: str | None = option(
        None, str, "The row's id, or its number from 1. Default: the first.", _OUTPUT, metavar="N|ID"
    )
