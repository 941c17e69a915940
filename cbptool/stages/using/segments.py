"""The segments of a codebook without classes: how large each is, what its rows are like, and what sets it apart."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cbptool.arrays import Array, members
from cbptool.drift import words
from cbptool.drift.ordered import Ordered
from cbptool.drift.sample import spread
from cbptool.features.encoders.base import Surprises
from cbptool.features.encoders.categories import NUMBER
from cbptool.features.values import Values
from cbptool.model.artifact import Document
from cbptool.model.model import Model
from cbptool.stages.using.check import ValueSample, Watch, sample_rows
from cbptool.tables.dataset import Dataset

_MARKS = 4
_DISTINCT = 0.3  # A mark's least strength: how far a share, or the mean rank, is from that of the other segments.
_SILHOUETTE_ROWS = 2048


class _Segmented(ValueSample):
    """Sizes and the distortion are of all rows; the rest is of a sample."""

    def __init__(self, model: Model) -> None:
        super().__init__(model, sample_rows(len(model.schema.inputs) + model.centres.centres.shape[1]))
        self.sizes, self.squares = np.zeros(len(model.classifier), np.int64), 0.0
        self.surprises, self.watch = Surprises(), Watch(model)

    def more(self, block: Dataset, values: Values) -> Sequence[Array]:
        x = self.model.flow(block)[0].whole()
        return x, self.model.classifier.decide(x)

    def add(self, block: Dataset) -> None:
        super().add(block)
        self.watch.add(block)
        answers = self.model.answer(block, measure=self.model.distances)
        answers.inputs.tally(self.surprises)
        self.sizes += np.bincount(answers.predictions, minlength=len(self.sizes))
        self.squares += float(np.asarray(answers.measured).sum())


def silhouette(x: Array, own: Array) -> float | None:
    """Rousseeuw's: how much nearer a row is to its own segment's rows than to the next one's, from -1 to 1."""
    own = np.unique(own, return_inverse=True)[1]
    sizes, rows = np.bincount(own), np.arange(len(own))
    if len(sizes) < 2:
        return None
    x = x[order := np.argsort(own, kind="stable")] - x.mean(0, np.float64)
    own, lengths, starts = own[order], np.square(x).sum(1), np.cumsum(sizes) - sizes
    parts = (lengths + lengths[some, None] - 2 * x[some] @ x.T for some in np.array_split(rows, 8))
    sums = np.vstack([np.add.reduceat(np.sqrt(np.maximum(part, 0)), starts, axis=1) for part in parts])
    inside = sums[rows, own] / np.maximum(sizes[own] - 1, 1)
    sums[rows, own] = np.inf
    outside = (sums / sizes).min(1)
    return float(np.mean((sizes[own] > 1) * (outside - inside) / np.maximum(np.maximum(inside, outside), 1e-300)))


class _Group:
    """Some rows of the sample, column by column."""

    def __init__(self, values: Values, rows: Array | slice, levels: Mapping[str, Sequence[str]]) -> None:
        self.values, self.rows, self.numbers = values, rows, Ordered(values.numbers[rows])
        self.size, self.medians = self.numbers.values.shape[1], self.numbers.medians
        # A gap's code is -2 and a new category's -1, so they are the last two names.
        self.names = [[*levels[name], None, "(new)"] for name in values.categorical]
        self.counts = [
            np.bincount(codes % len(names), minlength=len(names))
            for codes, names in zip(values.codes[rows].T, self.names, strict=True)
        ]

    def profile(self, order: Sequence[str]) -> dict[str, Any]:
        """Each column's median or commonest value. Among numbers and words, whichever there is more of."""
        medians = np.where(self.numbers.known > 0, self.medians.astype(object), None)  # type: ignore[call-overload]
        found = dict(zip(self.values.numeric, medians.tolist(), strict=True))
        for name, names, counts in zip(self.values.categorical, self.names, self.counts, strict=True):
            found[name] = found[name] if (level := names[counts.argmax()]) == NUMBER and name in found else level
        return {name: found[name] for name in order if name in found}

    def marks(self, whole: "_Group") -> list[str]:
        """The few columns in which these rows differ most from the others."""
        rest = 1 - self.size / whole.size
        # A mark speaks of the median, so that must have moved as the ranks have.
        ranks = whole.ranks[:, self.rows].mean(1) * np.sign(self.medians - whole.medians)
        # How much more of the column is gaps here than in all rows.
        gaps = whole.numbers.known / whole.size - self.numbers.known / self.size
        gaps[np.isin(self.values.numeric, self.values.categorical)] = 0  # Those are words, or count among them.
        strengths = np.maximum(ranks * (2 * self.numbers.known > self.size), gaps)
        found = [
            (strengths[place], self._number_mark(whole, place, strengths[place] == gaps[place]))
            for place in np.argsort(-strengths, kind="stable")[:_MARKS]
        ]
        for name, names, own, every in zip(self.values.categorical, self.names, self.counts, whole.counts, strict=True):
            excess = own / self.size - every / whole.size
            level = int(excess.argmax())
            if names[level] != NUMBER:
                found.append((excess[level], f"{name} {words.share(own[level] / self.size)} {names[level] or 'empty'}"))
        found.sort(key=lambda mark: -mark[0])
        return [mark for strength, mark in found[:_MARKS] if strength > _DISTINCT * rest > 0]

    @cached_property
    def ranks(self) -> Array:
        """Of each of these rows' numbers, from -1 to 1, with 0 for a gap: (numeric, rows)."""
        numbers, ranks = self.values.numbers[self.rows].T, np.zeros(self.numbers.values.shape, np.float32)
        for own, column, ordered, known in zip(ranks, numbers, self.numbers.values, self.numbers.known, strict=True):
            own[:] = (ordered.searchsorted(column) + ordered.searchsorted(column, "right")) / max(known, 1) - 1
        return np.where(np.isnan(numbers), 0, ranks)

    def _number_mark(self, whole: "_Group", place: int, is_gap: bool) -> str:
        name, own, usual = self.values.numeric[place], self.medians[place], whole.medians[place]
        if is_gap:
            return f"{name} {words.share(1 - self.numbers.known[place] / self.size)} empty"
        # A ratio means something only in a column that is hardly ever negative.
        is_amount = min(own, usual) > 0 and whole.numbers.values[place, whole.numbers.known[place] // 50] >= 0
        if is_amount and own >= 2 * usual:
            return f"{name} {words.amount(float(f'{own / usual:.2g}'))} times the median"
        if is_amount and usual >= 2 * own >= usual / 50:
            return f"{name} {own / usual:.0%} of the median"
        return f"{name} {' against '.join(words.amounts(own, usual))}"


def segments(blocks: Iterable[Dataset], model: Model) -> Document:
    """What `eval` says of a codebook without classes."""
    found = _Segmented(model)
    found.add_all(blocks)
    found.surprises.report()
    found.watch.report()
    values, (x, own) = found.gathered()
    levels, order = model.preprocessing.encoding.levels, [column.name for column in model.schema.inputs]
    whole, some = _Group(values, slice(None), levels), spread(len(x), _SILHOUETTE_ROWS)
    typical, described = whole.profile(order), []
    for segment, rows in enumerate(members(own, len(found.sizes))):
        group = _Group(values, rows, levels) if len(rows) else None
        described.append(
            {
                "segment": segment,
                "rows": int(found.sizes[segment]),
                "profile": group.profile(order) if group else dict.fromkeys(typical),
                "marks": group.marks(whole) if group else [],
            }
        )
    return {
        "rows": found.sample.rows,
        "distortion": found.squares / found.sample.rows,
        "silhouette": silhouette(x[some], own[some]),
        "profile": typical,
        "segments": described,
    }
