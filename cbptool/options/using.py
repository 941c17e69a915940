"""The options of the commands that measure a model, and of experiments."""

from cbptool.errors import UsageError
from cbptool.options.base import Options, option
from cbptool.options.stages import STARTS, CalibrateOptions, RunOptions, TrainOptions

_GATES, _FOLDS, _THRESHOLD = "Quality gates", "Splitting", "Threshold of a network"


class EvalOptions(RunOptions):
    min_accuracy: float | None = option(None, float, "Exit with status 4 below this accuracy.", _GATES, high=1)
    min_recall: float | None = option(None, float, "Exit with status 4 if any class's recall is lower.", _GATES, high=1)
    min_auc: float | None = option(None, float, "Exit with status 4 below this AUC.", _GATES, high=1)
    max_rmse: float | None = option(None, float, "Exit with status 4 above this RMSE.", _GATES)


class ThresholdOptions(CalibrateOptions):
    """All of `calibrate`'s options: a codebook's, or one goal for a network's threshold."""

    recall: float | None = option(None, float, "Find this share of the positive rows.", _THRESHOLD, low=0.001, high=1)
    precision: float | None = option(
        None, float, "Be right on this share of the rows called positive.", _THRESHOLD, low=0.001, high=1
    )
    cost: float | None = option(
        None, float, "Make errors cheapest, if a miss costs so many false alarms.", _THRESHOLD, low=1e-6, high=1e9
    )

    @property
    def goals(self) -> list[str]:
        return [name for name in ("recall", "precision", "cost") if getattr(self, name) is not None]

    def check(self) -> None:
        if len(self.goals) > 1:
            raise UsageError(f"a threshold meets one goal; pass --{self.goals[0]} or --{self.goals[1]}, not both")
        for name in sorted(self.non_default().keys() - {*self.goals, "threads"}) if self.goals else ():
            raise UsageError(f"{self.flag(name)} does not apply to a threshold; leave it out")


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
