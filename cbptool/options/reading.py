"""Options that say how to read a data file, and what its columns are for."""

import codecs
import os
from collections.abc import Sequence

from cbptool.errors import UsageError, quote
from cbptool.options.base import Options, option
from cbptool.system.files import PathLike

FORMATS = ("csv", "parquet", "feather", "xlsx", "jsonl", "libsvm", "arff", "idx", "npy", "npz", "hdf5")
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
_ROLES, _FILE = "Columns", "File format"


class ReadOptions(Options):
    label: str | None = option(
        None,
        str,
        "The column to predict. Default: the one named class, label or target, else the last.",
        _ROLES,
        metavar="COL",
    )
    labels: PathLike | None = option(None, os.PathLike, "Labels in a file of their own: IDX, NPY or text.", _ROLES)
    no_label: bool = option(False, bool, "The data has no labels.", _ROLES)
    task: str | None = option(
        None,
        str,
        "What the label holds. Default: a number, if it holds measurements.",
        _ROLES,
        choices=("classes", "number"),
    )
    positive: str | None = option(
        None, str, "The class of interest among two. Default: 1, true or yes, else the rarer.", _ROLES, metavar="CLASS"
    )
    id: str | None = option(None, str, "A column that names each row.", _ROLES, metavar="COL")
    ignore: Sequence[str] = option((), tuple, "A column to leave out. Repeatable.", _ROLES, metavar="COL")
    categorical: Sequence[str] = option((), tuple, "A column to use as categories. Repeatable.", _ROLES, metavar="COL")
    numeric: Sequence[str] = option(
        (),
        tuple,
        "A column to use as numbers, though it looks like an id or a time. Repeatable.",
        _ROLES,
        metavar="COL",
    )
    weight: str | None = option(None, str, "A column of row weights.", _ROLES, metavar="COL")
    classes: Sequence[str] = option((), tuple, "Use only the rows of these classes.", _ROLES, metavar="A,B")
    format: str | None = option(None, str, "Default: as the file's name tells.", _FILE, choices=FORMATS)
    sep: str | None = option(None, str, "The separator: one character, tab or space.", _FILE, metavar="CHAR")
    decimal: str | None = option(None, str, "The decimal mark.", _FILE, choices=(".", ","))
    skip_rows: int = option(0, int, "Lines above the table.", _FILE)
    header: bool | None = option(None, bool, "Whether the first line names the columns.", _FILE)
    missing: Sequence[str] = option((), tuple, "One more way that a gap is written. Repeatable.", _FILE, metavar="TEXT")
    sheet: str | None = option(None, str, "The sheet of a workbook, by name or number.", _FILE, metavar="NAME")
    index_base: int | None = option(None, int, "The first index in a LIBSVM file: 0 or 1.", _FILE, low=0, high=1)
    encoding: str = option("utf-8", str, "The encoding of a text file.", _FILE, metavar="NAME")

    def check(self) -> None:
        given = [self.flag(name) for name in ("label", "labels", "no_label") if getattr(self, name)]
        if len(given) > 1:
            raise UsageError(f"{given[0]} and {given[1]} exclude each other; pass one")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise UsageError(f"--sep must be one character, tab or space, not {quote(self.sep)}")
        try:
            codecs.encode("", self.encoding).decode(self.encoding)
        except (LookupError, TypeError, AttributeError, ValueError):
            raise UsageError(f"--encoding {quote(self.encoding)} is unknown; try cp1252 or utf-16") from None

    @property
    def separator(self) -> str | None:
        return _SEPARATORS.get(self.sep or "", self.sep)


ROLE_OPTIONS = {name for name, (spec, _) in ReadOptions.declared().items() if spec.group == _ROLES} - {"labels"}
"""Those that still have an effect on a table that has been read."""
