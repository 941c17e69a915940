"""Dealing rows out to parts, so that classes keep their shares and groups stay together."""

from dataclasses import dataclass, replace

import numpy as np

from cbptool import arrays
from cbptool.arrays import Array
from cbptool.errors import DataError, count
from cbptool.learning import held_out
from cbptool.learning.target import Classes, Target
from cbptool.stages.preparing import usable
from cbptool.stages.targets import with_task
from cbptool.tables import labels
from cbptool.tables.dataset import Dataset
from cbptool.tables.schema import Finder

Generator = np.random.Generator
Fold = tuple[Array, Array]
"""The rows to train on, and the rows held out."""

FEW_GROUPS = 2000  # Up to here their sizes matter, and they are placed one by one. More even out when dealt in turn.


def without_group(data: Dataset, group: str | None) -> Dataset:
    """The group column is no feature: a model could only learn who is who from it."""
    if group is None:
        return data
    Finder(data.table.names).require(group, "--group", data.table.source)
    options = data.options
    return (
        data
        if group in (options.id, *options.ignore)
        else replace(data, options=options.changed(ignore=(*options.ignore, group)))
    )


def groups_of(data: Dataset, group: str | None) -> Array | None:
    if group is None:
        return None
    text = data.table.text(Finder(data.table.names).require(group, "--group", data.table.source))
    codes = labels.numbered(text, [])[0]
    for row in np.flatnonzero(codes == labels.EMPTY)[:1]:
        raise DataError(f"{data.table.place(row)} has no value for --group; fill it in")
    return codes


def by_class(truth: Array, rng: Generator) -> Array:
    """The rows in a random order within each class."""
    order = rng.permutation(len(truth))
    return np.asarray(order[np.argsort(truth[order], kind="stable")])


def by_group(truth: Array, groups: Array, shares: Array, rng: Generator) -> Array:
    """Each row's part. Groups go, the largest first, to the part that most lacks their classes.

    `shares` has each part's share of the rows. The last groups go to any part that is still empty.
    """
    groups, classes = np.unique(groups, return_inverse=True)[1], int(truth.max()) + 1
    if groups.max() + 1 < len(shares):
        raise DataError(f"--group gives only {count(int(groups.max()) + 1, 'group')}, too few for {len(shares)} parts")
    sizes = np.bincount(groups)
    members = arrays.members(groups, len(sizes))
    goals = np.outer(shares, np.maximum(np.bincount(truth), 1))
    filled, parts = np.zeros_like(goals), np.empty(len(sizes), int)
    for place, group in enumerate(by_class(-np.round(np.log2(sizes)), rng)):
        counts = np.bincount(truth[members[group]], minlength=classes)
        costs = ((2 * filled + counts) * counts / goals).sum(1)
        empty = ~filled.any(1)
        parts[group] = np.where(empty | (len(sizes) - place > empty.sum()), costs, np.inf).argmin()
        filled[parts[group]] += counts
    return np.asarray(parts[groups])


@dataclass(frozen=True, eq=False)
class Labelled:
    """The usable rows of a data set, with roles and a task fixed for all its parts."""

    data: Dataset
    truth: Array  # Class numbers, or values in the label's own units.
    target: Target  # Of the whole.
    groups: Array | None  # Those of --group, or else those of exact copies.

    @classmethod
    def of(cls, data: Dataset, group: str | None = None) -> "Labelled":
        data = without_group(data, group)
        schema = data.schema()
        found = usable(with_task(data, schema), schema, supervised=True)
        assert found.target is not None
        data, groups = found.data, groups_of(found.data, group)
        truth = found.y if isinstance(found.target, Classes) else labels.numbers(data.table, schema, data.options)
        if groups is None:
            return cls(data, truth, found.target, found.groups)
        return cls(replace(data, groups=groups), truth, found.target, groups)

    @property
    def classes(self) -> list[str]:
        return list(self.target.names)

    def like(self, other: Dataset) -> "Labelled":
        """The usable rows of another file with the same columns, such as a validation set."""
        schema = self.data.schema()
        other = usable(replace(other, task=self.target.kind), schema, supervised=True).data
        if not isinstance(self.target, Classes):
            return Labelled(other, labels.numbers(other.table, schema, other.options), self.target, None)
        truth, unknown = labels.numbered(labels.require(other.table, schema, other.options), self.classes)
        return Labelled(other, truth, Classes(self.classes + unknown), None)

    def take(self, rows: Array | slice) -> "Labelled":
        groups = None if self.groups is None else self.groups[rows]
        return Labelled(self.data.take(rows), self.truth[rows], self.target, groups)

    def has_rivals(self, rows: Array) -> bool:
        """Whether these rows have more than one class or value."""
        return bool(self.truth[rows].min() < self.truth[rows].max())

    def group_count(self) -> int:
        """The most folds that there can be. Without groups, each row is one."""
        return len(self.truth) if self.groups is None else int(np.count_nonzero(np.bincount(self.groups)))

    def folds(self, number: int, rng: Generator) -> list[Fold]:
        available = self.group_count()
        if available < number:
            noun = "row" if self.groups is None else "distinct row" if self.data.groups is None else "group"
            raise DataError(f"{self.data.table.source} has {count(available, noun)}, too few for {number} folds")
        if self.groups is not None and available <= FEW_GROUPS:
            parts = by_group(held_out.strata_of(self.truth), self.groups, np.full(number, 1 / number), rng)
        else:
            parts = held_out.folds(self.truth, self.groups, number, int(rng.integers(2**32)))
        return [(np.flatnonzero(parts != part), np.flatnonzero(parts == part)) for part in range(number)]
