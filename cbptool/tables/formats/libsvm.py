"""LIBSVM's sparse lines: a label, then index:value pairs."""

import re
from collections.abc import Iterator

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError, quote
from cbptool.system import limits
from cbptool.tables.schema import Request
from cbptool.tables.source import Source
from cbptool.tables.table import Table, Text

_PAIR = r"[0-9]{1,15}:[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_LINE = re.compile(rf"\s*(?:([^\s:]+)(?:\s+|$))?(?:qid:\S+\s*)?((?:{_PAIR}(?:[ \t]+|$))*+)\s*")


def _parse(text: str, place: str) -> tuple[str, Array]:
    """A line's label, and its (index, value) pairs."""
    parts = _LINE.fullmatch(text)
    if parts is None:
        fault = next((word for word in text.split()[1:] if not re.fullmatch(_PAIR, word)), text)
        raise DataError(f"{place}: {quote(fault)} is not index:value; mend the line, or pass the file's --format")
    pairs = np.array(parts[2].replace(":", " ").split(), np.float64).reshape(-1, 2)
    if len(set(pairs[:, 0].tolist())) < len(pairs):
        raise DataError(f"{place}: an index occurs twice; mend the line")
    return parts[1] or "", pairs


def read(source: Source, request: Request) -> Iterator[Table]:
    texts = ((line, text.partition("#")[0]) for line, text in enumerate(source.lines(request.options.encoding), 1))
    rows = {line: _parse(text, f"{source.name}, line {line}") for line, text in texts if text.strip()}
    pairs = np.concatenate([np.empty((0, 2)), *(pairs for _, pairs in rows.values())])
    indices = pairs[:, 0].astype(np.int64)
    base = request.options.index_base
    first, last = int(indices.min(initial=1 if base is None else base)), int(indices.max(initial=1))
    if base not in (None, first):
        raise DataError(f"{source.name} has the index 0, and so does not fit --index-base 1")
    limits.check_count(source.name, last - first + 1, limits.COLUMNS, "columns")
    source.check_size(8 * len(rows) * (last - first + 1))
    numbers = np.zeros((len(rows), last - first + 1))
    numbers[np.repeat(np.arange(len(rows)), [len(pairs) for _, pairs in rows.values()]), indices - first] = pairs[:, 1]
    labels = Text.of(label for label, _ in rows.values())
    yield Table(
        source.name,
        [f"x{index}" for index in range(first, last + 1)],
        numbers,
        labels=labels if any(labels.levels) else None,
        lines=np.array(list(rows)),
        named=False,
        matrix=True,
        sparse=True,
        base=0 if first == 0 else base,
    )
