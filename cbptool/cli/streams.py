"""Where a command's model comes from, and where its result goes."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from typing import TYPE_CHECKING, Any, BinaryIO, cast

from cbptool.cli.terminal import is_terminal
from cbptool.errors import ModelError, UsageError
from cbptool.system import files
from cbptool.system.files import PathLike

if TYPE_CHECKING:
    from cbptool.model.model import Model


def model_source(model: str | None, data: PathLike | None = None, afresh: str = "") -> str:
    """The model's file, or "-". No model gives the same message under cron as at a terminal."""
    if model not in (None, "-"):
        return str(model)
    if data == "-":
        raise UsageError(f"the data comes from standard input, so the model cannot; pass -m FILE{afresh}")
    if sys.stdin is None or is_terminal(sys.stdin) or not cast(BufferedReader, sys.stdin.buffer).peek(1):
        raise ModelError(f"no model came on standard input; pipe one in, or pass -m FILE{afresh}")
    return "-"


def read_model(model: str | None, data: PathLike | None = None, afresh: str = "") -> "Model":
    # Importing first overlaps with the work of the stage that is to send the model.
    from cbptool.model.model import load

    return load(model_source(model, data, afresh))


@contextmanager
def writing(output: str | None) -> Iterator[BinaryIO]:
    if output not in (None, "-"):
        with files.replacing(str(output)) as stream:
            yield stream
    elif sys.stdout is None:
        raise UsageError("standard output is closed; pass -o FILE")
    else:
        # Buffered whatever the environment says: a raw stream may take only part of a write.
        with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
            yield stream


def write_text(text: str, output: str | None) -> None:
    with writing(output) as stream:
        stream.write(text.encode(errors="backslashreplace"))


def write_result(result: dict[str, Any], view: str, output: str | None, as_json: bool) -> None:
    """A result as JSON, or as the function of this name in `views` lays it out for people."""
    if as_json:
        write_text(json.dumps(result, allow_nan=False) + "\n", output)
        return
    from cbptool.cli import tables, views

    write_text(tables.render(views.laid_out(view, result), sys.stdout if output in (None, "-") else None), output)


def write_model(model: "Model", output: str | None) -> None:
    with writing(output) as stream:
        if is_terminal(stream):
            raise UsageError("a model is binary, and is not written to a terminal; name a file")
        stream.write(model.to_bytes())
