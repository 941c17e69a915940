"""The one check of all that a command will write, against all that it will read. It runs before any work."""

import sys
from enum import Enum, auto
from itertools import combinations
from pathlib import PurePath
from typing import NamedTuple

from cbptool.cli.terminal import is_terminal
from cbptool.errors import UsageError
from cbptool.system import files


class Role(Enum):
    """What a command does with the file that a parameter names."""

    INPUT = auto()
    MODEL = auto()  # An input that a new model may replace.
    NEW_MODEL = auto()
    CHECKPOINT = auto()
    RESULT = auto()  # Text for people, or JSON.
    PAGE = auto()
    ROWS = auto()
    BY_NAME = auto()  # In the format that the name tells, so the writer judges the name.


class File(NamedTuple):
    role: Role
    flag: str
    name: str  # "-" is standard input or output.

    @property
    def is_input(self) -> bool:
        return self.role in (Role.INPUT, Role.MODEL)

    @property
    def path(self) -> str:
        return self.name if self.name != "-" else "/dev/stdin" if self.is_input else "/dev/stdout"

    @property
    def shown(self) -> str:
        return self.name if self.name != "-" else "the file on standard output"


_ENDINGS = {
    "HDF5": ".h5 .hdf5 .hdf",
    "CSV": ".csv .tsv",
    "JSON": ".json .jsonl .ndjson",
    "HTML": ".html .htm",
    "Parquet": ".parquet .pq",
    "gzip": ".gz",
    "ONNX": ".onnx",
    "a workbook": ".xlsx .xls .xlsm .ods",
    "NumPy arrays": ".npy .npz",
    "Arrow": ".feather .arrow .ipc",
    "a pickle": ".pkl .pickle .joblib",
    "an archive": ".zip .bz2 .xz .zst .tar .tgz .7z",
    "a picture": ".png .svg .jpg .jpeg",
    "another format": ".pdf .docx .xml .yaml .yml .arff .svm .libsvm .sqlite .db .dta .sav .mat .avro .orc",
}
_PROMISES = {ending: promise for promise, endings in _ENDINGS.items() for ending in endings.split()}


def _check_name(output: File, as_json: bool) -> None:
    """Refuse a name that promises another format. One that promises nothing, such as `scores.txt`, is fine."""
    promise = _PROMISES.get(PurePath(output.name).suffix.lower())
    if promise is None or output.role is Role.BY_NAME:
        return
    if output.role is Role.RESULT:
        formats, content, ending = (["JSON"], "JSON", ".json") if as_json else ([], "text", ".txt")
    elif output.role is Role.PAGE:
        formats, content, ending = ["HTML"], "an HTML page", ".html"
    elif output.role is Role.ROWS:
        formats, content, ending = ["CSV", "JSON", "Parquet", "gzip"], "rows", ".csv, .csv.gz, .jsonl or .parquet"
    else:
        formats, content, ending = ["HDF5"], "a model in HDF5", ".h5"
    if promise not in formats:
        other_way = ", or pass --json" * (output.role is Role.RESULT and promise == "JSON")
        other_way += ", and then use export" * (output.role is Role.NEW_MODEL and promise in ("ONNX", "CSV"))
        fault = f"the name promises {promise}, but {output.flag} gets {content}"
        raise UsageError(f"{output.name}: {fault}; end it in {ending}{other_way}")


def check(named: list[File], as_json: bool) -> None:
    outputs = [file for file in named if not file.is_input] or [File(Role.RESULT, "-o", "-")]
    for output in outputs:
        # A named model is replaced only once it is whole, so training may go on in place.
        in_place = output.role is Role.NEW_MODEL and not files.is_stream(output.path)
        inputs = [file.path for file in named if file.is_input and not (in_place and file.role is Role.MODEL)]
        files.check_output(output.path, inputs, output.shown)
    for first, second in combinations(outputs, 2):
        if files.is_same(first.path, second.path) and not first.name == second.name == "-":
            flags = ("standard output" if file.name == "-" else file.flag for file in (first, second))
            raise UsageError(f"{' and '.join(flags)} are the same file, so one would be lost; name another")
    for output in outputs:
        _check_name(output, as_json)
        if output.role is Role.NEW_MODEL and output.name == "-" and is_terminal(sys.stdout):
            raise UsageError("a model is binary, and is not written to a terminal; pass -o FILE, or pipe it on")
