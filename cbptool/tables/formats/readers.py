"""The table of readers, and which of them a file needs."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from cbptool.errors import DataError, UsageError
from cbptool.system.files import PathLike
from cbptool.tables import cells
from cbptool.tables.dialect import records
from cbptool.tables.formats import arff, arrays, delimited, jsonl, libsvm, parquet, workbook
from cbptool.tables.schema import LABEL_NAMES, Request
from cbptool.tables.source import Source, opened
from cbptool.tables.table import Table, Text

Reader = Callable[[Source, Request], Iterator[Table]]

# For each format: its reader, the end of its files' names, and the bytes that they start with.
READERS: dict[str, tuple[Reader, str, tuple[bytes, ...]]] = {
    "csv": (delimited.read, r"\.[ct]sv", ()),
    "parquet": (parquet.read_parquet, r"\.(parquet|pq)", (b"PAR1\x15",)),
    "xlsx": (workbook.read, r"\.xls[xm]", ()),
    "jsonl": (jsonl.read, r"\.(jsonl|ndjson|json)", ()),
    "libsvm": (libsvm.read, r"\.(libsvm|svm|svmlight)", ()),
    "arff": (arff.read, r"\.arff", ()),
    "idx": (arrays.read_idx, r"([.-]idx[0-9]?([.-]ubyte)?|[.-]ubyte)", (b"\0\0",)),
    "npy": (arrays.read_npy, r"\.npy", (b"\x93NUMPY",)),
    "npz": (arrays.read_npz, r"\.npz", ()),
    "hdf5": (arrays.read_hdf5, r"\.(h5|hdf5?)", (b"\x89HDF", b"cbptool ")),
}
FOREIGN_ENDINGS = re.compile(r"\.(gz|bz2|xz|zst|zip|xls|ods|dta|sav|sas7bdat|sqlite3?|db|pkl|rds|orc|avro|html?|xml)$")


def format_by_name(name: str) -> str | None:
    plain = name.lower().removesuffix(".gz")
    return next((kind for kind, (_, ending, _) in READERS.items() if re.search(ending + "$", plain)), None)


def _format(source: Source) -> str:
    by_start = (kind for kind, (_, _, starts) in READERS.items() if source.start().startswith(starts))
    return format_by_name(source.name) or next(by_start, "csv")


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


def blocks(path: PathLike, request: Request, live: bool = False) -> Iterator[Table]:
    """A file's rows, in as many tables as its format allows; at least one."""
    options, rows = request.options, 0
    if path == "-" and options.labels == "-":
        raise UsageError("the data and --labels cannot both come from standard input")
    labels = None if options.labels is None else read_labels(options.labels, options.encoding)
    with opened(path, live) as source:
        for table in READERS[options.format or _format(source)][0](source, request):
            rows += len(table)
            if labels is None:
                yield table
            elif rows <= labels.rows:
                yield replace(table, labels=labels.take(slice(rows - len(table), rows)))
        if labels is not None and rows != labels.rows:
            raise DataError(f"{source.name} has {rows:,} rows, but {options.labels} has {labels.rows:,} labels")
