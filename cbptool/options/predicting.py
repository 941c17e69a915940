"""The options of the commands that answer for single rows."""

from cbptool.options.base import option
from cbptool.options.stages import RunOptions

_OUTPUT = "Output"


class PredictOptions(RunOptions):
    proba: bool = option(False, bool, "Add each class's probability.", _OUTPUT)
    reject: float | None = option(
        None, float, "Add a status, which is ambiguous below this top probability.", _OUTPUT, high=1
    )


class ExplainOptions(RunOptions):
    row: str | None = option(
        None, str, "The row's id, or its number from 1. Default: the first.", _OUTPUT, metavar="N|ID"
    )
