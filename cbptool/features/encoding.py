"""A table's inputs as one matrix: the features of all encoders, side by side. Only this file knows their order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from cbptool.arrays import Array
from cbptool.features import choosing
from cbptool.features.encoders.amounts import Amounts
from cbptool.features.encoders.base import Encoder, Graph, Inputs, Labels, Record
from cbptool.features.encoders.categories import Categories, OneHot, Ordinal
from cbptool.features.encoders.many_levels import ManyLevels
from cbptool.features.encoders.numbers import Numbers
from cbptool.features.encoders.times import Times
from cbptool.tables import cells
from cbptool.tables.schema import Schema
from cbptool.tables.table import Table

ENCODERS: dict[str, Any] = {kind.kind: kind for kind in (Numbers, Amounts, Times, OneHot, Ordinal, ManyLevels)}


class Encoded:
    """One table under an encoding, a slice of rows at a time, from any thread."""

    def __init__(
        self, encoding: "Encoding", table: Table, missing: Sequence[str] = (), labels: Labels | None = None
    ) -> None:
        self.inputs, self.width = Inputs(encoding.schema, table, missing, labels), encoding.width
        self._blocks = [encoder.encode(self.inputs) for encoder in encoding.encoders]

    def __len__(self) -> int:
        return len(self.inputs.table)

    def block(self, rows: slice) -> Array:
        if len(self._blocks) == 1:
            return np.require(self._blocks[0](rows), requirements=["C", "W", "A"])
        return np.concatenate([block(rows) for block in self._blocks], axis=1, dtype=np.float64)


@dataclass(frozen=True, eq=False)
class Encoding:
    schema: Schema
    encoders: Sequence[Encoder]

    @classmethod
    def fit(
        cls, schema: Schema, table: Table, compact: bool = False, labels: Labels | None = None, pixels: bool = False
    ) -> "Encoding":
        """A `compact` one leaves gaps as NaN and numbers the categories, for a network that looks them up.

        With `labels`, a column of many levels gets their mean target. `pixels` get nothing but their values.
        """
        inputs = Inputs(schema, table, labels=labels)
        return cls(schema, choosing.encoders_for(inputs, compact, pixels or bool(schema.image)))

    @classmethod
    def restored(cls, schema: Schema, records: Sequence[dict[str, Any]]) -> "Encoding":
        """From `stored`. Raises ValueError, TypeError or LookupError for records that are not valid."""
        encoders = [ENCODERS[r["kind"]](**{key: r[key] for key in r.keys() - {"kind"}}) for r in records]
        for encoder in encoders:
            encoder.check()
        if {name for encoder in encoders for name in encoder.sources} != {column.name for column in schema.inputs}:
            raise ValueError("the encoders are not those of the input columns")
        return cls(schema, encoders)

    def stored(self) -> list[dict[str, Any]]:
        encoders: Sequence[Any] = self.encoders
        return [{"kind": e.kind} | {field.name: getattr(e, field.name) for field in fields(e)} for e in encoders]

    @cached_property
    def names(self) -> list[str]:
        return [name for encoder in self.encoders for name in encoder.names]

    @property
    def width(self) -> int:
        return len(self.sizes)

    @cached_property
    def sources(self) -> Array:
        """For each feature, the place of its column among the schema's inputs."""
        places = {column.name: place for place, column in enumerate(self.schema.inputs)}
        return np.array([places[name] for encoder in self.encoders for name in encoder.sources])

    @cached_property
    def sizes(self) -> Array:
        """For each feature: 0 for a measurement, 1 for an indicator, or the number of categories that it numbers."""
        return np.concatenate([encoder.sizes for encoder in self.encoders])

    @cached_property
    def is_plain(self) -> bool:
        """Whether a matrix of finite numbers is its own encoding."""
        first, *others = self.encoders
        return type(first) is Numbers and not (others or first.marked or first.sentinels or self.schema.missing)

    @cached_property
    def readable(self) -> Array:
        """For each feature, whether a threshold on it says something about a row's own cells."""
        return np.concatenate([np.array(e.sizes) >= isinstance(e, ManyLevels) for e in self.encoders])

    @cached_property
    def _markers(self) -> set[Any]:
        return {
            *self.schema.missing,
            *(value for gap in self.schema.missing if (value := cells.number(gap)) is not None),
        }

    def row(self, record: Record) -> Array | None:
        """(1, width) for one row, without a table. None where it takes a table to decide, to warn or to refuse."""
        features: list[float] = []
        try:
            if self._markers and not self._markers.isdisjoint(record.values()):
                return None
            for encoder in self.encoders:
                if (own := encoder.row(record)) is None:
                    return None
                features += own
        except (KeyError, TypeError, OverflowError):
            return None
        return np.array([features], np.float64)

    @cached_property
    def levels(self) -> dict[str, Sequence[str]]:
        """The categories of each column that has any."""
        return {encoder.column: encoder.levels for encoder in self.encoders if isinstance(encoder, Categories)}

    def _spans(self) -> Iterator[tuple[Encoder, slice]]:
        starts = [0, *accumulate(len(encoder.sizes) for encoder in self.encoders)]
        return zip(self.encoders, map(slice, starts, starts[1:]), strict=True)

    def decode(self, features: Array) -> list[dict[str, Any]]:
        """Rows of features as values of the data's own columns."""
        columns: dict[str, list[Any]] = {}
        for encoder, span in self._spans():
            for name, own in encoder.decode(features[:, span]).items():
                earlier = columns.get(name, own)
                columns[name] = [old if new is ... else new for old, new in zip(earlier, own, strict=True)]
        names = [column.name for column in self.schema.inputs]
        return [dict(zip(names, row, strict=True)) for row in zip(*(columns[name] for name in names), strict=True)]

    def condition(self, feature: int, above: bool, bound: float) -> dict[str, Any]:
        """A threshold on a feature, in the data's own terms."""
        encoder, span = next(part for part in self._spans() if feature < part[1].stop)
        return encoder.condition(feature - span.start, above, bound)

    def graph(self, g: Graph) -> str:
        return g("Concat", *(encoder.graph(g, self.schema) for encoder in self.encoders), axis=1)

    def unfilled(self) -> "Encoding":
        """The same features, with NaN for a gap among numbers."""
        return Encoding(self.schema, [e.unfilled() if isinstance(e, Numbers) else e for e in self.encoders])
