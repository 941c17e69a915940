"""The work of one trial, which is the same in a thread here and on a worker elsewhere."""

import time
from typing import Any

from cbptool import __version__
from cbptool.errors import CbptoolError, first_line
from cbptool.experiments.crossval import cross_validate
from cbptool.experiments.folds import Labelled
from cbptool.experiments.plans import MEASURES, Trial
from cbptool.experiments.tuning import fit
from cbptool.kernels.simd import pool
from cbptool.model.model import Model
from cbptool.options.reading import ReadOptions
from cbptool.options.stages import TrainOptions
from cbptool.options.using import CvOptions
from cbptool.progress import hushed
from cbptool.stages.using.evaluate import evaluate
from cbptool.stages.using.requests import in_blocks
from cbptool.tables.dataset import Dataset
from cbptool.tables.schema import Request

Loaded = dict[str, Dataset]
"""A trial's files, read: data, and perhaps test, valid and from_."""


def load(trial: Trial) -> Loaded:
    other = trial.reading.changed(labels=None)
    readings = {
        "data": trial.reading,
        "test": other.changed(labels=trial.files.get("test_labels")),
        "valid": other,
        "from_": ReadOptions(),
    }
    loaded = {
        key: Dataset.read(trial.files[key], Request(options)) for key, options in readings.items() if key in trial.files
    }
    trial.check_files()
    return loaded


def _with_files(loaded: Loaded, options: CvOptions) -> CvOptions:
    return options.changed(valid=loaded.get("valid"), from_=loaded.get("from_"))


def refit(loaded: Loaded, options: CvOptions) -> Model:
    return fit(Labelled.of(loaded["data"], options.group), _with_files(loaded, options).narrowed(TrainOptions))


def _measure(loaded: Loaded, options: CvOptions) -> dict[str, Any]:
    if "test" in loaded:
        model = refit(loaded, options)
        result = evaluate(in_blocks(loaded["test"], model), model)
    else:
        result = cross_validate(loaded["data"], _with_files(loaded, options))
    return {key: result[key] for key in MEASURES if key in result}


def failure(error: BaseException) -> dict[str, Any]:
    return {
        "status": "failed",
        "accuracy": None,
        "seconds": 0.0,
        "error": str(error) if isinstance(error, CbptoolError) else first_line(error),
    }


def run(loaded: Loaded, options: CvOptions, threads: int, version: str) -> dict[str, Any]:
    """A trial's outcome. Whatever goes wrong is recorded, so that the other trials go on."""
    began = time.perf_counter()
    try:
        if version != __version__:
            raise CbptoolError(
                f"a worker has cbptool {__version__}, not {version}; install the same version everywhere"
            )
        with pool.budget(threads), hushed():
            outcome = {"status": "ok"} | _measure(loaded, options)
    except Exception as error:
        outcome = failure(error)
    return outcome | {"seconds": round(time.perf_counter() - began, 4)}
