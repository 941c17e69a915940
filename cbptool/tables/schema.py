"""The columns that a model was trained on, and where they are in another table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

from cbptool.errors import DataError, UsageError, count, listing, quote
from cbptool.options.base import suggestion
from cbptool.options.reading import ReadOptions
from cbptool.tables import cells
from cbptool.tables.table import Table

WEIGHT_NAME = "(row weight)"
"""The column in which `split` writes weights that came apart from the columns. As an input it could leak the label."""

LABEL_NAMES = ("class", "label", "target")
INPUT_ROLES = ("numeric", "categorical", "hybrid", "time")  # A hybrid has numbers beside recurring words.


@dataclass(frozen=True)
class Column:
    name: str
    role: str  # One of INPUT_ROLES, or label, id, weight or ignored
    reason: str


@dataclass(frozen=True)
class Schema:
    columns: Sequence[Column]
    named: bool = True
    sparse: bool = False
    image: Sequence[int] | None = None
    missing: Sequence[str] = ()
    labelled: bool = True
    label_gaps: Sequence[str] = ()  # Words that stand for no label.
    decimal: str | None = None  # The mark of the training file, for a later file whose cells do not tell.
    headerless: bool = False  # It was a text table without a header.

    @cached_property
    def inputs(self) -> list[Column]:
        return [column for column in self.columns if column.role in INPUT_ROLES]

    def stored(self) -> dict[str, Any]:
        members = {field.name: getattr(self, field.name) for field in fields(self)}
        return members | {"columns": [vars(column) for column in self.columns]}

    @classmethod
    def restored(cls, record: dict[str, Any]) -> "Schema":
        """From `stored`. Raises ValueError, TypeError or LookupError for a record that is not valid."""
        schema = replace(cls(**record), columns=[Column(**column) for column in record["columns"]])
        texts = [
            *schema.missing,
            *schema.label_gaps,
            *(text for c in schema.columns for text in (c.name, c.role, c.reason)),
        ]
        if schema.decimal not in (None, ".", ","):
            raise ValueError("the schema has an unknown decimal mark")
        if not all(isinstance(text, str) for text in texts) or not all(side > 0 for side in schema.image or ()):
            raise ValueError("the schema has a member of the wrong type")
        return schema

    def check_roles(self, options: ReadOptions) -> None:
        """Refuse a role that contradicts the model's: later stages never refit the preprocessing."""
        if not options.given():
            return
        finder = Finder([column.name for column in self.columns])
        for option, name in finder.given_roles(options):
            role = "ignored" if (place := finder.get(name)) is None else self.columns[place].role
            if role != option and (option in INPUT_ROLES or (role in INPUT_ROLES and option != "id")):
                raise UsageError(
                    f"--{option} {quote(name)}: the model has this column as {role}; to change that, start afresh"
                )

    def name_of(self, role: str) -> str | None:
        return next((column.name for column in self.columns if column.role == role), None)

    def locate(self, table: Table) -> dict[str, int]:
        """The place in `table` of each column that it has. Every input must be there."""
        if table.sparse:
            names = [c.name for c in self.inputs]
            return {n: p for n, p in zip(names, _sparse_places(self, table), strict=True) if p is not None}
        if table.image and self.image and tuple(table.image) != tuple(self.image):
            raise DataError(
                f"{table.source} has images of {tuple(table.image)}, and the model takes {tuple(self.image)}"
            )
        if not table.named:
            return self._by_position(table)
        finder = Finder(table.names)
        places = {c.name: place for c in self.columns if (place := finder.get(c.name)) is not None}
        absent = [column.name for column in self.inputs if column.name not in places]
        if not absent and len({places[c.name] for c in self.inputs}) == len(self.inputs):
            return places
        if self.named:
            raise DataError(f"{table.source} lacks the column {listing(absent or places)}, which the model needs")
        return self._by_position(table)

    def _by_position(self, table: Table) -> dict[str, int]:
        unlabelled = [column for column in self.columns if column.role != "label"]
        for layout in (self.inputs, self.columns, unlabelled):
            if len(layout) == len(table.names):
                return {column.name: place for place, column in enumerate(layout)}
        if len(table.names) == len(self.inputs) + 1 and table.labels is None and not table.matrix:
            rest = [p for p, name in enumerate(table.names) if name.lower() not in LABEL_NAMES]
            return dict(zip((column.name for column in self.inputs), rest, strict=False))
        raise DataError(
            f"{table.source} has {count(len(table.names), 'column')}, and the model takes {len(self.inputs):,}"
        )


def _sparse_places(schema: Schema, table: Table) -> list[int | None]:
    """LIBSVM columns are named by their index, so a model's own names carry its index base."""
    width = len(schema.columns if schema.sparse else schema.inputs)
    if schema.sparse:
        # A file whose base is known goes by position, unless it is wider: then training just never saw index 0.
        by_position = table.base == 1 or (table.base == 0 and len(table.names) <= width)
        names = [column.name for column in schema.columns[: len(table.names)]] if by_position else table.names
        places = {name: place for place, name in enumerate(names)}
        return [places.get(column.name) for column in schema.inputs]
    if len(table.names) > width:
        raise DataError(f"{table.source} has {len(table.names):,} features, and the model takes {width:,}")
    if table.base is None and len(table.names) < width:
        raise DataError(
            f"{table.source} has neither the index 0 nor {width}, so its indices may count from either;"
            " pass --index-base 0, as scikit-learn writes them, or --index-base 1"
        )
    return [place if place < len(table.names) else None for place in range(width)]


class Finder:
    """Finds columns: an exact name wins, and case is ignored where that leaves one match."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._exact = {name: place for place, name in enumerate(names)}
        self._folded: dict[str, int | None] = {}
        for place, name in enumerate(names):
            self._folded[name.casefold()] = None if name.casefold() in self._folded else place

    def get(self, name: str) -> int | None:
        return self._exact.get(name, self._folded.get(name.casefold()))

    def given(self, name: str) -> int | None:
        """As a user names a column: also by its number, from 1."""
        place = self.get(cells.tidy(name))
        if place is None and name.isdecimal() and 1 <= int(name) <= len(self._names):
            return int(name) - 1
        return place

    def split(self, names: Sequence[str]) -> list[str]:
        """Each name by itself, where several were given with commas."""
        return [part for n in names for part in ([n] if self.given(n) is not None else n.split(","))]

    def given_roles(self, options: ReadOptions) -> Iterator[tuple[str, str]]:
        """Each option that gives a column a role, with that column's name."""
        for option in ("label", "id", "weight", "ignore", "categorical", "numeric"):
            value = getattr(options, option)
            names = self.split(value) if isinstance(value, tuple) else [value] * (value is not None)
            yield from ((option, name) for name in names)

    def require(self, name: str, flag: str, source: str) -> int:
        place = self.given(name)
        if place is None:
            hint = suggestion(name, self._names) or f"; it has {listing(self._names)}"
            raise UsageError(f"{flag}: {source} has no column {quote(name)}{hint}")
        return place


@dataclass(frozen=True)
class Request:
    """What a reader is asked for: the user's options, and what a model expects."""

    options: ReadOptions
    schema: Schema | None = None
    words: Sequence[str] = ()  # The model's classes and categories.
    verbatim: bool = False  # The rows are to be written again, so the cells of a text file keep their spelling.
    lenient: bool = False  # A line that cannot be parsed becomes a row of gaps, marked in `Table.invalid`.
    kept: Sequence[str] = ()  # Columns that are printed again, and so keep their spelling.

    def model_inputs(self) -> list[str]:
        return [column.name for column in self.schema.inputs] if self.schema else []

    def unfolds(self, name: str) -> bool:
        """Whether the lists or objects in this column are wanted, as several columns."""
        if self.schema:
            return any(column.name.startswith((f"{name}.", f"{name}[")) for column in self.schema.columns)
        finder = Finder([name])
        return all(finder.get(part) is None for given in self.options.ignore for part in (given, *given.split(",")))

    def known_names(self) -> set[str]:
        """Names that show a line to be a header."""
        names = [column.name for column in self.schema.columns] if self.schema else []
        given = [self.options.label or "", self.options.id or "", self.options.weight or ""]
        return {name.casefold() for name in (*names, *given, *LABEL_NAMES) if not cells.is_number(name)} - {""}

    def spelled(self, names: Sequence[str]) -> set[int]:
        """The columns whose spelling matters, since 007 is no 7 as a label, an id or a category."""
        finder, options = Finder(names), self.options
        wanted = [options.label, options.id, *finder.split([*options.categorical, *self.kept]), "id"]
        if self.schema:
            wanted += [
                c.name for c in self.schema.columns if c.role in ("label", "id", "categorical", "hybrid", "time")
            ]
        places = {finder.given(name) for name in wanted if name}
        places |= {place for place, name in enumerate(names) if name.lower() in LABEL_NAMES}
        return {place for place in places if place is not None}
