"""The table of readers, and which of them a file needs."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from cbptool.errors import DataError, UsageError
from cbptool.system.files import PathLike
from cbptool.tables import cells
from cbptool.tables.dialect import records
from cbptool.tables.formats import arff, arrays, delimited, folders, jsonl, libsvm, parquet, workbook
from cbptool.tables.schema import LABEL_NAMES, Request
from cbptool.tables.source import Source, opened
from cbptool.tables.table import Table, Text

Reader = Callable[[Source, Request], Iterator[Table]]

_PAIRS = rb"(#.*\n)*[-+.\deE,]+([ \t]+qid:\d+)?([ \t]+\d+:[-+.\deE]+)++([ \t]*(\r|\n|#)|[ \t]*\d*:?$)"
# For each format: its reader, the end of its files' names, and how they start.
READERS: dict[str, tuple[Reader, str, bytes | None]] = {
    "csv": (delimited.read, r"\.[ct]sv", None),
    "parquet": (parquet.read_parquet, r"\.(parquet|pq)", rb"PAR1\x15"),
    "feather": (parquet.read_feather, r"\.(feather|arrow|ipc)", rb"ARROW1\0"),
    "xlsx": (workbook.read, r"\.xls[xm]", None),
    "jsonl": (jsonl.read, r"\.(jsonl|ndjson|json)", rb'(\[\s*)?\{\s*"[^"]*"\s*:'),
    "libsvm": (libsvm.read, r"\.(libsvm|svm|svmlight)", _PAIRS),
    "arff": (arff.read, r"\.arff", rb"(?i)\s*+(%.*\s*+)*+@relation\s"),
    "idx": (arrays.read_idx, r"([.-]idx[0-9]?([.-]ubyte)?|[.-]ubyte)", rb"\0\0[\x08-\x0e]"),
    "npy": (arrays.read_npy, r"\.npy", rb"\x93NUMPY"),
    "npz": (arrays.read_npz, r"\.npz", None),
    "hdf5": (arrays.read_hdf5, r"\.(h5|hdf5?)", rb"\x89HDF|cbptool "),
}
# Files that are not read: how they start, what they are, and a way to convert them.
_FOREIGN = {
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\0": (
        "a Stata file",
        'in Python, pandas.read_stata(NAME).to_parquet("data.parquet")',
    ),
    rb"\$FL[23]": ("an SPSS file", 'in Python, pandas.read_spss(NAME).to_parquet("data.parquet")'),
    rb"\0{12}\xc2\xea\x81\x60": ("a SAS file", 'in Python, pandas.read_sas(NAME).to_parquet("data.parquet")'),
    rb"SQLite format 3\0": ("an SQLite database", 'sqlite3 -csv -header NAME "select * from TABLE" > data.csv'),
    rb"\xd0\xcf\x11\xe0": ("an old .xls workbook, or one with a password", "save it as .xlsx or .csv"),
    rb"(?s)PK.{26,70}mimetypeapplication/vnd.oasis": ("an OpenDocument file", "save it as .xlsx or .csv"),
    rb"RD[AX][23]\n|X\n\0\0\0[\x02\x03]": ("a file of R", 'in R, write.csv(TABLE, "data.csv", row.names = FALSE)'),
    rb"\x80[\x02-\x05]": ("a pickle, which is never loaded", "save its table as Parquet or CSV"),
}


def format_by_name(name: str) -> str | None:
    plain = re.sub(r"\.(gz|bz2|xz|zst|zip)$", "", name.lower())
    return next((kind for kind, (_, ending, _) in READERS.items() if re.search(ending + "$", plain)), None)


def _format(source: Source, given: str | None = None) -> str:
    start = source.start()
    for magic, (what, remedy) in _FOREIGN.items():
        if re.match(magic, start):
            raise DataError(f"{source.name} is {what}; to convert it: {remedy}")
    by_start = (kind for kind, (_, _, magic) in READERS.items() if magic and re.match(magic, start))
    return given or format_by_name(source.member) or format_by_name(source.name) or next(by_start, "csv")


def _text_labels(source: Source, encoding: str) -> Text:
    """One label a line, below an optional header; an empty line is a row without one."""
    lines = "\n".join(source.lines(encoding)).rstrip("\n").split("\n")
    unquoted = {line: next(records(line, "\0", 1, None), (0, [""]))[1][0] for line in set(lines)}
    labels = [unquoted[line] for line in lines]
    has_header = labels[0].strip().lower() in (*LABEL_NAMES, "y") and labels.count(labels[0]) == 1
    numeric = len(labels) > 2 and all(map(cells.is_number, set(labels[1:]))) and not cells.is_number(labels[0])
    return Text.of(labels[has_header or (numeric and labels[0] not in cells.GAPS) :])


def read_labels(path: PathLike, encoding: str) -> Text:
    with opened(path) as source:
        read_array = {"idx": arrays.idx_array, "npy": arrays.npy_array}.get(_format(source))
        return arrays.label_text(read_array(source), source.name) if read_array else _text_labels(source, encoding)


def _file(path: PathLike, request: Request, live: bool = False) -> Iterator[Table]:
    with opened(path, live) as source:
        yield from READERS[_format(source, request.options.format)][0](source, request)


def _folder(name: str, request: Request) -> Iterator[Table]:
    paths = folders.files_in(name, format_by_name, request.options.format)
    is_loose = (request.options.format or format_by_name(paths[0].name)) == "jsonl"
    return folders.read(name, paths, lambda path: _file(path, request), is_loose)


def blocks(path: PathLike, request: Request, live: bool = False) -> Iterator[Table]:
    """The rows of a file or a folder, in as many tables as its format allows; at least one."""
    options, rows = request.options, 0
    if path == "-" and options.labels == "-":
        raise UsageError("the data and --labels cannot both come from standard input")
    labels = None if options.labels is None else read_labels(options.labels, options.encoding)
    is_folder = path != "-" and os.path.isdir(path)
    for table in _folder(os.fspath(path), request) if is_folder else _file(path, request, live):
        rows += len(table)
        if labels is None:
            yield table
        elif rows <= labels.rows:
            yield replace(table, labels=labels.take(slice(rows - len(table), rows)))
    if labels is not None and rows != labels.rows:
        raise DataError(f"{table.source} has {rows:,} rows, but {options.labels} has {labels.rows:,} labels")
