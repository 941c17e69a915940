"""A column of text that holds numbers: with a sign or a unit, or beside words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from cbptool.errors import ModelError, quote
from cbptool.features.encoders.base import Graph, Inputs, Record, is_number, require_all
from cbptool.features.encoders.numbers import Numbers, Reader
from cbptool.tables import cells
from cbptool.tables.meaning.amounts import Unit


@dataclass(frozen=True)
class Amounts(Numbers):
    """One column, whose cells have a `unit` such as $# or #%, or are plain numbers.

    With `words`, any other cell is a gap here, and another encoder says which word it is.
    """

    kind: ClassVar[str] = "amounts"

    unit: str = ""
    decimal: str | None = None  # The mark of the cells with a unit. Otherwise, that of the file.
    words: bool = False

    @property
    def names(self) -> Sequence[str]:
        return [f"{self.columns[0]}.number"] if self.words else super().names

    def check(self) -> None:
        super().check()
        require_all([*self.columns, self.unit, self.decimal or "."], str, 3)
        require_all([self.words], bool)

    def reader(self, inputs: Inputs) -> Reader:
        table, place = inputs.table, inputs.places[self.columns[0]]
        if not table.holds_text(place):
            return super().reader(inputs)
        text, unit = table.text(place), Unit(self.unit, self.decimal or table.decimal)
        numbers = [None if level in inputs.gaps else unit.value(level) for level in text.levels]
        unread = {level for level, number in zip(text.levels, numbers, strict=True) if number is None}
        refused = set(filter(cells.is_number, unread)) if self.words else unread
        if refused - inputs.gaps:
            table.check_numbers(np.array([place]), inputs.gaps | set(text.levels) - refused)
        values = text.mapped(numbers)[:, None]
        return lambda rows, _: values[rows]

    def values_in(self, record: Record) -> list[Any] | None:
        cell = record[self.columns[0]]
        if type(cell) is not str:
            return [cell]
        value = Unit(self.unit, self.decimal or ".").value(cell)
        return [value] if value is not None else [math.nan] if self.words and not cells.is_number(cell) else None

    def graph_input(self, g: Graph) -> str:
        """An amount comes without its unit. Beside words it comes as text."""
        if not self.words:
            return super().graph_input(g)
        if self.unit:
            raise ModelError(f"ONNX cannot read the unit in {quote(self.columns[0])}; train with --categorical for it")
        text = g.text(self.columns[0])
        return g.cast(g("Where", is_number(g, text), text, np.array("NaN")), np.float64)
