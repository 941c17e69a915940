"""The entry point: builds only the command that is asked for, and turns failures into exit statuses."""

import gc
import importlib
import os
import signal
import sys
from contextlib import suppress
from types import FrameType
from typing import Annotated, Any, NoReturn

import typer

from cbptool import __version__
from cbptool.errors import CbptoolError

COMMANDS = {
    "Make a model": {
        "train": "Train a network, afresh or on from a model.",
        "quantize": "Place prototypes among the rows.",
        "calibrate": "Give prototypes their classes, or set a threshold.",
        "convert": "Turn one kind of model into another.",
        "init-fsm": "Start an FSM network from clusters.",
    },
    "Use a model": {
        "eval": "Measure a model on labelled rows.",
        "predict": "Predict a class or a number for each row.",
        "check": "Say how new rows differ from training.",
        "explain": "Say why one row gets its prediction.",
        "info": "Describe a model and how it was made.",
        "rules": "Print a model's rules and curves.",
        "report": "Write one HTML page about a model.",
        "export": "Write a model as ONNX, or its units as CSV.",
    },
    "Run experiments": {
        "split": "Split rows into a training and a test file.",
        "cv": "Cross-validate train's options.",
        "compare": "Test whether two models differ.",
        "sweep": "Run a grid of trainings from a plan.",
    },
    "Set up": {"compile": "Fill the kernel cache ahead of time."},
}


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"cbptool {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Models that people can read, from the tables that people have, trained quickly."""


def build(wanted: str | None) -> typer.Typer:
    """The application, in which only the `wanted` command has its options; None builds them all."""
    app = typer.Typer(
        name="cbptool",
        callback=_root,
        epilog="Example: cbptool train data.csv --init auto -o model.h5",
        context_settings={"help_option_names": ["-h", "--help"]},
        pretty_exceptions_enable=False,
    )
    for group, commands in COMMANDS.items():
        for name, summary in commands.items():
            if wanted in (name, None):
                module = importlib.import_module(f"cbptool.cli.commands.{name.replace('-', '_')}")
                app.command(name, short_help=summary, rich_help_panel=group, epilog=f"Example: {module.EXAMPLE}")(
                    module.run
                )
            else:
                app.command(name, short_help=summary, rich_help_panel=group, add_help_option=False)(lambda: None)
    return app


class _Stopped(BaseException):
    """A signal, as an exception, so that drafts are removed and a checkpoint is saved."""


def _stop(number: int, _: FrameType | None) -> NoReturn:
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, signal.SIG_IGN)
    raise _Stopped(128 + number)


def _exit_if_stop_is_dropped(event: Any) -> None:
    """Python drops an exception that is raised inside a callback of the compiler, or a destructor."""
    if isinstance(event.exc_value, _Stopped):
        os._exit(event.exc_value.args[0])
    sys.__unraisablehook__(event)


def _set_threads(words: list[str]) -> None:
    """Libraries size their pools when they are imported, which is before the options are parsed."""
    given = [
        word.removeprefix("--threads=")
        for before, word in zip(["", *words], words, strict=False)
        if before == "--threads" or word.startswith("--threads=")
    ]
    if given and given[-1].isdecimal() and 0 < int(given[-1]) <= 256:
        os.environ["POLARS_MAX_THREADS"] = given[-1]
    elif "OMP_NUM_THREADS" in os.environ:  # Polars knows of quotas, but not of this.
        from cbptool.system import limits

        os.environ.setdefault("POLARS_MAX_THREADS", str(limits.cores()))
    # BLAS does little here, its threads spin against ours, and their number would change its rounding.
    os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")


def run(words: list[str]) -> int:
    """Run one command line, and return its exit status."""
    completing = "_CBPTOOL_COMPLETE" in os.environ
    wanted = None if completing else next((word for word in words if not word.startswith("-")), "")
    try:
        status = build(wanted)(
            words or (None if completing else ["--help"]), prog_name="cbptool", standalone_mode=False
        )
        if sys.stdout is not None:
            sys.stdout.flush()
        return int(status or 0) if words else 2
    except (CbptoolError, OSError) as error:  # Outside a command: in its imports, or in printing the help.
        from cbptool.cli.terminal import failure_status

        return failure_status(error)
    except typer.TyperException as error:
        from cbptool.cli.terminal import complain

        known = any(wanted in commands for commands in COMMANDS.values())
        complain(f"{error.format_message()} See: cbptool {f'{wanted} ' * known}--help")
        return 2


def main() -> NoReturn:
    gc.set_threshold(200_000, 50, 50)  # Imports make many objects and no garbage.
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"  # Else typer has it search every installed package.
    _set_threads(sys.argv[1:])
    sys.unraisablehook = _exit_if_stop_is_dropped
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError):
            stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = run(sys.argv[1:])
    except _Stopped as stop:
        status = stop.args[0]
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    os._exit(status)  # Every file is closed, and unloading the libraries would take 0.1 s.
