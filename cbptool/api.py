"""The public functions: one for each subcommand, with its options as keywords.

Each imports its own code when it is called, so that a short job loads only what it uses.
"""

from __future__ import annotations

import inspect
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Protocol, TypeAlias, TypeVar, cast, overload

from cbptool.errors import UsageError
from cbptool.kernels.simd import pool
from cbptool.options.base import Options, span_of
from cbptool.options.predicting import ExplainOptions, PredictOptions
from cbptool.options.reading import ROLE_OPTIONS, ReadOptions
from cbptool.options.stages import (
    CalibrateOptions,
    ConvertOptions,
    FsmOptions,
    QuantizeOptions,
    RunOptions,
    TrainOptions,
)
from cbptool.options.using import CvOptions, EvalOptions, SplitOptions, SweepOptions, ThresholdOptions
from cbptool.system import files
from cbptool.system.files import PathLike

if TYPE_CHECKING:
    from cbptool.learning.rows import Rows
    from cbptool.model.model import Model
    from cbptool.tables.dataset import Dataset

    Data: TypeAlias = "Dataset | PathLike | DataFile"

P = ParamSpec("P")
R = TypeVar("R")
A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
Result = dict[str, Any]


@dataclass(frozen=True)
class DataFile:
    """A file that is still to be read, so that the model can say what to expect in it."""

    path: PathLike
    options: ReadOptions = field(default_factory=ReadOptions)


def _file(data: Any) -> DataFile:
    if not isinstance(data, DataFile | str | os.PathLike):
        raise UsageError(f"data must be a file's name or a Dataset, not {type(data).__name__}; see Dataset.from_arrays")
    return data if isinstance(data, DataFile) else DataFile(data)


def _read(data: Data, model: Model | None = None, **asked: Any) -> Dataset:
    """`asked` goes into the reader's request."""
    from cbptool.tables.dataset import Dataset
    from cbptool.tables.schema import Request

    if isinstance(data, Dataset):
        return data
    file = _file(data)
    return Dataset.read(file.path, replace(model.request(file.options) if model else Request(file.options), **asked))


def blocks(data: Data, model: Model, live: bool = False, **asked: Any) -> Iterator[Dataset]:
    """A few rows at a time: the fewer, the more probabilities each has. `asked` goes into the reader's request."""
    from cbptool.stages.using.requests import in_blocks
    from cbptool.tables.dataset import Dataset

    if isinstance(data, Dataset):
        stream = iter([data])
    else:
        stream = Dataset.stream(_file(data).path, replace(model.request(_file(data).options), **asked), live)
    for block in stream:
        yield from in_blocks(block, model)


def _rows(data: Dataset, model: Model) -> Rows:
    from cbptool.stages.preparing import inherited

    return inherited(data, model.preprocessing, model.target)


def _finished(model: Model, data: Dataset, rows: Rows) -> Model:
    """With what reasons and `check` need of the training rows."""
    from cbptool.stages.explaining import explained
    from cbptool.stages.profiling import profiled

    return profiled(explained(model, rows.origin, rows.weights), data)


def _with_options(data: Data, reading: dict[str, Any]) -> Data:
    """A function's data options count as they do on the command line."""
    from cbptool.tables.dataset import Dataset

    source = data if isinstance(data, Dataset) else _file(data)
    for name in reading.keys() - ROLE_OPTIONS if isinstance(source, Dataset) else ():
        raise UsageError(f"{name} says how to read a file, and this data is read already; pass it to read_data")
    return replace(source, options=source.options.changed(**reading))


def _keywords(kind: Any, function: Callable[..., R]) -> Callable[..., R]:
    """Turn a function whose last parameter is a set of options into one that takes them as keywords."""
    own = inspect.Signature(list(inspect.signature(function).parameters.values())[:-1])

    def call(*arguments: Any, **keywords: Any) -> R:
        bound = own.bind(*arguments, **{name: keywords.pop(name) for name in own.parameters if name in keywords})
        bound.apply_defaults()
        if "data" in own.parameters and (reading := keywords.keys() & ReadOptions.declared().keys()):
            bound.arguments["data"] = _with_options(bound.arguments["data"], {n: keywords.pop(n) for n in reading})
        options: Options = kind.of(keywords)
        with pool.budget(getattr(options, "threads", None)):
            return function(*bound.args, options)

    call.__name__ = call.__qualname__ = function.__name__
    call.__doc__ = function.__doc__
    parameters = [*own.parameters.values(), *inspect.signature(kind).parameters.values()]
    vars(call)["__signature__"] = own.replace(parameters=parameters)
    return call


class _Takes(Protocol[P]):
    """Tells a type checker that the options' fields become the function's keywords."""

    @overload
    def __call__(self, function: Callable[[A, Any], R]) -> Callable[Concatenate[A, P], R]: ...
    @overload
    def __call__(self, function: Callable[[A, B, Any], R]) -> Callable[Concatenate[A, B, P], R]: ...
    @overload
    def __call__(self, function: Callable[[A, B, C, Any], R]) -> Callable[Concatenate[A, B, C, P], R]: ...


def takes(kind: Callable[P, Options]) -> _Takes[P]:
    return cast("_Takes[P]", lambda function: _keywords(kind, function))


@takes(ReadOptions)
def read_data(path: PathLike, options: ReadOptions) -> Dataset:
    """Read a table or a stack of images."""
    return _read(DataFile(path, options))


@takes(QuantizeOptions)
def quantize(data: Data, options: QuantizeOptions) -> Model:
    """Fit the preprocessing and place prototypes."""
    from cbptool.stages import quantize as stage
    from cbptool.stages.preparing import fitted

    if sizes := span_of(options.k):
        from cbptool.stages.segments import segment

        model, rows = segment(dataset := _read(data), options, sizes)
        return _finished(model, dataset, rows)
    preprocessing, rows = fitted(dataset := _read(data), options, stage.is_supervised(options))
    return _finished(stage.quantize(rows, preprocessing, options), dataset, rows)


@takes(ThresholdOptions)
def calibrate(data: Data, model: Model, options: ThresholdOptions) -> Model:
    """Give each prototype of a codebook its class shares; or, with a goal, set a network's threshold."""
    if options.goals:
        from cbptool.stages.threshold import set_threshold

        return set_threshold(blocks(data, model), model, options)
    from cbptool.stages import calibrate as stage

    rows = _rows(dataset := _read(data, model), model)
    return _finished(stage.calibrate(rows, model, options.narrowed(CalibrateOptions)), dataset, rows)


@takes(ConvertOptions)
def convert(data: Data, model: Model, options: ConvertOptions) -> Model:
    """Turn a codebook or an FSM network into a CBP network, or that back into a codebook."""
    from cbptool.stages import convert as stage

    rows = _rows(dataset := _read(data, model), model)
    return _finished(stage.convert(rows, model, options), dataset, rows)


@takes(FsmOptions)
def init_fsm(data: Data, options: FsmOptions) -> Model:
    """Fit the preprocessing and start an FSM network from clusters."""
    from cbptool.stages import init_fsm as stage
    from cbptool.stages.preparing import fitted

    preprocessing, rows = fitted(dataset := _read(data), options, supervised=True, mix=False)
    return _finished(stage.init_fsm(rows, preprocessing, options), dataset, rows)


@contextmanager
def training(data: Data, model: Model | None, options: TrainOptions) -> Iterator[Model]:
    """Train, and remove the checkpoint only once the block has dealt with the model."""
    from cbptool.stages.profiling import profiled

    began = time.monotonic()
    if (model is None) == (options.init is None):
        raise UsageError("train takes either a model to continue, or --init to start afresh")
    if model is not None:
        options.check_start(f"{model.kind} model")
    dataset = _read(data, model)
    if options.checkpoint is not None:
        files.check_output(options.checkpoint, [dataset.table.source])
    if options.tune and options.init != "auto":
        from cbptool.experiments.tuning import tune

        yield profiled(tune(dataset, options, began), dataset)
    else:
        from cbptool.stages.training import train as stage

        yield profiled(stage.train(dataset, model, options, began), dataset)
    if options.checkpoint is not None:
        Path(options.checkpoint).unlink(missing_ok=True)


class _Train(Protocol[P]):
    @overload
    def __call__(self, data: Data, /, *_: P.args, **options: P.kwargs) -> Model: ...
    @overload
    def __call__(self, data: Data, model: Model | None, /, *_: P.args, **options: P.kwargs) -> Model: ...


def _takes_model(kind: Callable[P, Options]) -> Callable[[Callable[..., Model]], _Train[P]]:
    return cast("Callable[[Callable[..., Model]], _Train[P]]", takes(kind))


@_takes_model(TrainOptions)
def train(data: Data, model: Model | None = None, options: TrainOptions = TrainOptions()) -> Model:  # noqa: B008
    """Train a network: afresh with `init`, or on from a model."""
    with training(data, model, options) as trained:
        return trained


@takes(EvalOptions)
def evaluate(data: Data, model: Model, options: EvalOptions) -> Result:
    """What `cbptool eval --json` prints. A gate that refuses raises GateError."""
    from cbptool.stages.using import evaluate as stage

    return stage.evaluate(blocks(data, model), model, options)


@takes(PredictOptions)
def predict(data: Data, model: Model, options: PredictOptions) -> Result:
    """The columns that `cbptool predict` prints, as arrays."""
    from cbptool.stages.using import predict as stage

    dataset = _read(data, model, kept=options.keep)
    predicting = stage.Predicting(model, options, dataset.options)
    [columns] = predicting.columns([dataset])
    predicting.finish()
    return stage.as_arrays(columns)


@takes(RunOptions)
def check(data: Data, model: Model, options: RunOptions) -> Result:
    """What `cbptool check --json` prints: how these rows differ from those of training, and whether they `drifted`."""
    from cbptool.stages.using import check as stage

    return stage.check(blocks(data, model), model)


@takes(ExplainOptions)
def explain(data: Data, model: Model, options: ExplainOptions) -> Result:
    """Why one row gets its prediction."""
    from cbptool.present import explanation

    return explanation.explain(_read(data, model), model, options.row)


def info(model: Model) -> Result:
    """What `cbptool info --json` prints."""
    return model.info()


def rules(model: Model) -> Result:
    """The parts of a mixed network, or the rules of an unrotated FSM network."""
    from cbptool.present.rules import rules_of

    return rules_of(model.stored())


@takes(RunOptions)
def report(data: Data, model: Model, options: RunOptions) -> str:
    """One self-contained HTML page about a model on this data."""
    from cbptool.present.report import page

    return page(_read(data, model), model)


def export(model: Model, output: PathLike) -> None:
    """Write a model as ONNX, or its units as CSV, as the name's ending tells."""
    from cbptool.present.export import exported

    files.write(output, exported(model, output))


@takes(SplitOptions)
def split(data: Data, train: PathLike, test: PathLike, options: SplitOptions) -> Result:
    """Write the rows to a training file and a test file."""
    from cbptool.experiments import splitting

    return splitting.split(_read(data, verbatim=True), train, test, options)


@takes(CvOptions)
def cv(data: Data, options: CvOptions) -> Result:
    """What `cbptool cv --json` prints, and the out-of-fold `predictions`."""
    from cbptool.experiments.crossval import cross_validate

    return cross_validate(_read(data), options)


@takes(RunOptions)
def compare(data: Data, first: Model, second: Model, options: RunOptions) -> Result:
    """Paired tests of two models on the same rows."""
    from cbptool.experiments import comparing

    return comparing.compare(_read(data, first), first, second)


@takes(SweepOptions)
def sweep(plan: PathLike, output: PathLike, options: SweepOptions) -> Result:
    """Run the trials of a plan that the folder does not have yet, and rank them."""
    from cbptool.experiments import sweeping

    return sweeping.sweep(plan, output, options)
