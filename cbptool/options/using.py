"""The options of the commands that measure a model, and of experiments."""

from cbptool.options.base import Options, option
from cbptool.options.stages import STARTS, RunOptions, TrainOptions

_GATES, _FOLDS = "Quality gates", "Splitting"


class EvalOptions(RunOptions):
    min_accuracy: float | None = option(None, float, "Exit with status 4 below this accuracy.", _GATES, high=1)
    min_recall: float | None = option(None, float, "Exit with status 4 if any class's recall is lower.", _GATES, high=1)


class GroupOptions(Options):
    group: str | None = option(None, str, "A column whose equal rows stay together.", _FOLDS, metavar="COL")


class SplitOptions(GroupOptions):
    share: float = option(0.25, float, "The share of rows for the test file.", _FOLDS, low=0.001, high=0.999)
    last: bool = option(False, bool, "Hold out the last rows, which are the newest.", _FOLDS)
    seed: int = option(0, int, "Seeds every random choice.", "Run")


class CvOptions(GroupOptions, TrainOptions):
    init: str | None = option("vq", str, "How each fold starts.", "Training", choices=STARTS)
    folds: int = option(5, int, "The number of folds.", _FOLDS, low=2)
    repeats: int = option(1, int, "Repeat with other folds.", _FOLDS, low=1)


class SweepOptions(RunOptions):
    jobs: int | None = option(None, int, "Trials at once; they share the threads.", "Run", low=1, high=256)
    scheduler: str | None = option(None, str, "Run the trials on this Dask cluster.", "Run", metavar="ADDRESS")
    dry_run: bool = option(False, bool, "Check the plan and list its trials.", "Run")
