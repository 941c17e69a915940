"""A sweep's plan: checked as a whole, and spread out into trials."""

import hashlib
import itertools
import json
import math
import tomllib
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from cbptool import __version__
from cbptool.errors import DataError, UsageError, first_line, quote
from cbptool.options.base import keywords, suggestion
from cbptool.options.reading import ReadOptions
from cbptool.options.stages import TrainOptions
from cbptool.options.using import CvOptions
from cbptool.system.files import PathLike

MOST_TRIALS = 100_000
_KEYS = ("data", "test", "test_labels", "folds", "repeats", "group", "rank_by", "options", "grid")
_OPTIONS = {*TrainOptions.declared(), *ReadOptions.declared()} - {"threads", "checkpoint"}
_FILES = ("data", "test", "test_labels", "labels", "valid", "from_")

MEASURES = {
    "accuracy": max,
    "balanced_accuracy": max,
    "log_loss": min,
    "auc": max,
    "average_precision": max,
    "calibration_error": min,
    "rmse": min,
    "mae": min,
    "r2": max,
}
"""What a trial records, as far as its task has it, and which of two values is the better."""


@dataclass(frozen=True, eq=False)
class Trial:
    data: str  # As the plan names it.
    options: dict[str, Any]  # As the plan gives them.
    varied: dict[str, Any]  # Those of the grid, but for the seed.
    files: dict[str, Path]
    digests: dict[str, str]
    reading: ReadOptions
    training: CvOptions

    def check_files(self) -> None:
        """A result is filed under the content that the plan found, so it must come from that content."""
        for key, path in self.files.items():
            if _digest(path) != self.digests[key]:
                raise DataError(f"{path} changed while the sweep ran; run the sweep again")

    @cached_property
    def inputs(self) -> str:
        """What the trials that read the same rows share."""
        return json.dumps([self.digests, self.reading.recorded()])

    def _identity(self, **changes: Any) -> str:
        settings = self.training.recorded() | self.reading.recorded() | self.digests | changes
        return hashlib.sha256(json.dumps([__version__, settings], sort_keys=True).encode()).hexdigest()[:24]

    @cached_property
    def identity(self) -> str:
        """From the files' content, every option and the version: names and order do not matter."""
        return self._identity()

    @cached_property
    def setting(self) -> str:
        """What the trials that differ only in their seed share."""
        return self._identity(seed=None)


class Plan(NamedTuple):
    trials: list[Trial]
    rank_by: str | None


def _check_keys(table: Any, known: Any, where: str) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise UsageError(f"{where} must be a table")
    for key in table:
        if key not in known:
            raise UsageError(f"{where}: there is no key {quote(key)}{suggestion(key, known)}")
    return dict(table)


def _check_values(options: dict[str, Any]) -> None:
    """A trial's options are recorded as JSON, which lacks TOML's dates, nan and inf."""
    for key, value in options.items():
        try:
            json.dumps(value, allow_nan=False)
        except (TypeError, ValueError):
            raise UsageError(
                f"{key} cannot be a date, a time, nan or inf; to mean that text, put it in quotes"
            ) from None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _digest(path: Path) -> str:
    if path.is_dir():
        members = {str(member.relative_to(path)): _digest(member) for member in path.rglob("*") if member.is_file()}
        return hashlib.sha256(json.dumps(members, sort_keys=True).encode()).hexdigest()[:32]
    if not path.is_file():
        raise DataError(f"{path}: no such file; a plan's paths are relative to the plan")
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]


def _sources(plan: dict[str, Any], data: list[Any]) -> list[dict[str, Any]]:
    """Each data file with its test file."""
    if not data or ("test" in plan and plan.keys() & {"folds", "repeats", "group"}):
        raise UsageError("a plan needs data, and takes either folds or test")
    lists = {key: _listed(plan[key]) for key in ("test", "test_labels") if key in plan}
    if any(len(names) not in (1, len(data)) for names in lists.values()):
        raise UsageError("test must be one file, or one for each data file")
    return [
        {"data": name} | {key: names[place % len(names)] for key, names in lists.items()}
        for place, name in enumerate(data)
    ]


def _options(given: dict[str, Any]) -> tuple[ReadOptions, CvOptions]:
    reading, training = (
        {key: given[key] for key in kind.declared() if key in given} for kind in (ReadOptions, CvOptions)
    )
    return ReadOptions(**reading), CvOptions(**training)


def _trials(plan: dict[str, Any], folder: Path) -> list[Trial]:
    known = {name.removesuffix("_") for name in _OPTIONS}
    fixed, grid = (
        _check_keys(plan.get("options", {}), known, "[options]"),
        _check_keys(plan.get("grid", {}), known | {"data"}, "[grid]"),
    )
    _check_values(fixed | grid)
    sources = _sources(plan, _listed(plan.get("data", [])) + _listed(grid.pop("data", [])))
    for key, values in grid.items():
        if key in fixed or not isinstance(values, list) or not values:
            raise UsageError(f"[grid]: {key} must be a list of values, and not be in [options] too")
    if len(sources) * math.prod(map(len, grid.values())) > MOST_TRIALS:
        raise UsageError(f"the grid has more than the limit of {MOST_TRIALS:,} trials")
    digest, trials = cache(_digest), dict[str, Trial]()
    folding = {key: plan[key] for key in ("folds", "repeats", "group") if key in plan}
    for source, *values in itertools.product(sources, *grid.values()):
        chosen = dict(zip(grid, values, strict=True))
        given = keywords(fixed | chosen | source)
        files = {key: folder / str(given[key]) for key in _FILES if key in given}
        varied = {key: value for key, value in chosen.items() if key != "seed"}
        digests = {key: digest(path) for key, path in files.items()}
        trial = Trial(str(source["data"]), fixed | chosen, varied, files, digests, *_options(given | files | folding))
        trials.setdefault(trial.identity, trial)
    return list(trials.values())


def _rank_by(plan: dict[str, Any]) -> str | None:
    measure = plan.get("rank_by")
    if measure is not None and str(measure) not in MEASURES:
        raise UsageError(f"rank_by must be one of {', '.join(MEASURES)}, not {quote(measure)}")
    return measure


def read(path: PathLike) -> Plan:
    try:
        plan = tomllib.loads(Path(path).read_text("utf-8-sig"))
        return Plan(_trials(_check_keys(plan, _KEYS, "the plan"), Path(path).parent), _rank_by(plan))
    except (FileNotFoundError, IsADirectoryError) as error:
        raise UsageError(f"{path}: {error.strerror}; name a plan") from None
    except (tomllib.TOMLDecodeError, UnicodeError, UsageError) as error:
        raise UsageError(f"{path}: {error if isinstance(error, UsageError) else first_line(error)}") from None
