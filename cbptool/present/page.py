"""A mixed network's terms in words: the whole model if it is small, and else its strongest parts."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import count

Term = Mapping[str, Any]

_MOST_POINTS, _MOST_LEVELS, _PROTOTYPE_COLUMNS = 10, 12, 4
_STRONGEST = {"curves": 8, "rules": 12, "prototypes": 4}
_NOTE_COLUMN = 52


def word(text: str) -> str:
    """A name or a level, in quotes unless it is plainly one word."""
    is_plain = re.fullmatch(r"[^\s,;:()\"=<>]+", text) and text not in ("and", "else")
    return text if is_plain else json.dumps(text, ensure_ascii=False) if text else "(gap)"


def number(value: float, digits: int = 3, sign: str = "") -> str:
    """Rounded to so many significant digits, and without an exponent unless it is huge or tiny."""
    if not 1e-5 < abs(value) < 1e15:
        return f"{value:{sign}.{digits}g}" if value else "0"
    decimals = digits - 1 - math.floor(math.log10(abs(value)))
    text = f"{round(value, decimals):{sign}.{max(0, decimals)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def _condition(condition: Term, digits: int) -> str:
    name, operator, value = word(condition["column"]), condition["operator"], condition["value"]
    if value is None:
        return f"{name} {operator}"
    if isinstance(value, list):
        rest = f", and {len(value) - _MOST_LEVELS} more" * (len(value) > _MOST_LEVELS)
        return f"{name} {operator} ({', '.join(map(word, value[:_MOST_LEVELS]))}{rest})"
    return f"{name} {operator.replace('==', '=')} {word(value) if isinstance(value, str) else number(value, digits)}"


def sentence(rule: Term, digits: int = 4) -> str:
    return " and ".join(_condition(condition, digits) for condition in rule["conditions"])


def _corners(knots: Array, heights: Array) -> list[int]:
    """The few knots that come closest to drawing the whole curve. It is level before the first and after the last."""
    tolerance, x = 2e-3 * np.ptp(heights), knots / 2
    moving = np.flatnonzero(np.abs(np.diff(heights)) > 1e-3 * tolerance)
    kept = [int(moving[0]), int(moving[-1]) + 1] if len(moving) else [0]
    while (
        len(kept) < _MOST_POINTS
        and (misses := np.abs(heights - np.interp(x, x[kept], heights[kept]))).max() > tolerance
    ):
        kept = sorted([*kept, int(misses.argmax())])
    return kept


@dataclass(frozen=True)
class Page:
    terms: Term

    @property
    def is_whole(self) -> bool:
        """Whether the network was made to be read, by -k."""
        return self.terms["rows"] is not None

    def _amount(self, value: float, decimals: int = 1) -> str:
        if not self.terms["classes"]:
            return number(value, sign="+")
        decimals = decimals if self.is_whole else 2
        return f"{value:+.{decimals}f}" if round(value, decimals) else "0"

    def _amounts(self, effect: Any) -> str:
        """With more than two classes, the points of each class that gets any."""
        if np.ndim(effect) == 0:
            return self._amount(effect)
        named = sorted(zip(effect, self.terms["classes"], strict=True), reverse=True)
        return ", ".join(f"{text} {word(name)}" for value, name in named if (text := self._amount(value)) != "0") or "0"

    def _lead(self, part: Term) -> str:
        amounts = self._amounts(part["effect"])
        return f"{amounts} if" if np.ndim(part["effect"]) else f"{amounts:<5}"

    def _rule(self, rule: Term) -> str:
        text, seen = f"{self._lead(rule)} {sentence(rule, 12 if self.is_whole else 4)}", ""
        if "coverage" in rule:
            share = f"{rule['coverage']:.0%}" if rule["coverage"] >= 0.01 else f"{rule['coverage']:.2%}"
            outcome = (
                f"mean {number(rule['mean'])}" if "mean" in rule else f"{rule['precision']:.0%} {word(rule['class'])}"
            )
            seen = f"  {share} of rows, {outcome}"
        return text.ljust(_NOTE_COLUMN) + seen if seen else text

    def _points(self, curve: Term, heights: Array, gap: float) -> list[str]:
        if "levels" in curve:
            named = [
                level for level in np.argsort(-np.abs(heights), kind="stable") if self._amount(heights[level], 2) != "0"
            ]
            named, rest = sorted(named[:_MOST_LEVELS], key=lambda level: -heights[level]), named[_MOST_LEVELS:]
            points = [f"{self._amount(heights[level], 2)} {word(curve['levels'][level])}" for level in named]
            return [*points, f"and {len(rest):,} more" if rest else "else 0"]
        knots, digits = np.array(curve["knots"]), 12 if self.is_whole else 4
        points = [f"{self._amount(heights[at], 2)} at {number(knots[at], digits)}" for at in _corners(knots, heights)]
        return points + [f"{self._amount(gap, 2)} if missing"] * curve["has_gaps"]

    def _curve(self, curve: Term) -> str:
        """Many classes share one shape, which their points multiply."""
        table = np.array([*curve["effects"], curve["gap"]]) - _zero_of(curve)
        factor = ""
        if table.ndim == 2:
            shape = table[:, np.abs(table).max(0).argmax()]
            shape = shape / (shape[np.abs(shape).argmax()] or 1)
            table, factor = shape, f"{self._amounts(shape @ table / (shape @ shape or 1))}, times "
        return f"{factor or 'curve '}{word(curve['column'])}: {', '.join(self._points(curve, table[:-1], table[-1]))}"

    def _prototype(self, prototype: Term) -> str:
        cells = [(name, prototype["row"].get(name)) for name in prototype["columns"][:_PROTOTYPE_COLUMNS]]
        like = (
            f"{word(name)} {number(cell) if isinstance(cell, float) else word(str(cell or ''))}" for name, cell in cells
        )
        return f"{self._lead(prototype)} like {', '.join(like)}"

    def _shown(self, kind: str) -> Sequence[Term]:
        strongest = sorted(self.terms[kind], key=lambda term: -term["size"])
        return strongest if self.is_whole else strongest[: _STRONGEST[kind]]

    def _heading(self) -> str:
        terms, label = self.terms, word(self.terms["label"] or "label")
        start = np.array(terms["bias"]) + sum(_zero_of(curve) for curve in self._shown("curves"))
        if not terms["classes"]:
            return f"{label}, in its own units. Start at {number(float(start), 4)}."
        if terms["positive"] is None:
            return f"{label}: the class with the most points wins. Start at {self._amounts(start)}."
        points = self._amount(float(start), 1 if abs(start - start.round(1)) < 0.01 else 2)
        heading = f"{label} = {word(terms['positive'])}, in points (0 is even odds). Start at {points}."
        if terms["threshold"] is not None and 0 < terms["threshold"] < 1:
            heading += f" It is predicted from {math.log(terms['threshold'] / (1 - terms['threshold'])):+.2f}."
        return heading

    def parts(self) -> Iterator[str]:
        yield self._heading()
        yield from map(self._rule, self._shown("rules"))
        yield from map(self._curve, self._shown("curves"))
        yield from map(self._prototype, self._shown("prototypes"))

    def notes(self) -> Iterator[str]:
        yield "Add the points of every rule that holds. A gap is neither above nor below a number."
        if self.terms["curves"]:
            yield "A curve runs straight between its points, and level beyond them."
        if not self.is_whole:
            sizes = [count(len(self.terms[kind]), kind.removesuffix("s")) for kind in _STRONGEST]
            yield f"These are the strongest of {sizes[0]}, {sizes[1]} and {sizes[2]}, abridged."
            yield "--json gives them all, and train --init auto -k 12 makes a model that fits on a page."


def _zero_of(curve: Term) -> Array:
    """A curve is printed from 0: at its first knot, or for the levels that it does not name."""
    return np.array(curve["gap"] if "levels" in curve else curve["effects"][0])
