"""The second family: boosted trees with soft edges, each of whose splits is a rule."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.mixed import leaves, trees
from cbptool.kernels.mixed.lanes import GROUPS
from cbptool.kernels.mixed.splits import Growth
from cbptool.kernels.simd import pool
from cbptool.kernels.simd.layout import LANES, buffer, padded
from cbptool.mixed.curves import Curves
from cbptool.mixed.prepared import Prepared, Truth
from cbptool.mixed.settings import Settings

_MOST_FEATURES = 2 * LANES  # Of one tree.
_MOST_ROWS = 100_000  # That choose one tree's splits.
_SHARE = 0.8  # Of the rows, and of the features, that a tree sees.
_LEAST_MASS = 0.2  # Of a leaf's Hessians.
_STEP = 8  # Trees between two looks at the held-out rows.


class Forest(NamedTuple):
    sizes: Array  # (trees,): the splits of each
    splits: Array  # (trees, most splits, 6): as `trees.grow` writes them
    effects: Array  # (trees, 1 + most splits, scores): for all rows, and then for each split's smaller side

    @classmethod
    def joined(cls, forests: Sequence["Forest"], shares: Sequence[float]) -> "Forest":
        """One forest that gives the others' weighted sum."""
        most, parts = max(forest.splits.shape[1] for forest in forests), []
        for forest, share in zip(forests, shares, strict=True):
            sizes, splits, effects = (array[: None if share else 0] for array in forest)
            room = (0, 0), (0, most - splits.shape[1]), (0, 0)
            parts.append((sizes, np.pad(splits, room), np.pad(effects * share, room)))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def _runs(counts: Array, most: int) -> Array:
    """Each knot's bin. The bins have about equal shares, and a knot with more than that has its own."""
    if len(counts) <= most:
        return np.arange(len(counts))
    sizes = counts + 1.0
    for _ in range(4):
        sizes = np.minimum(sizes, 2 * sizes.sum() / most)
    wanted = ((sizes.cumsum() - sizes / 2) * (most / sizes.sum())).astype(np.intp)
    return np.append(0, np.cumsum(np.diff(wanted) > 0))


def _binned(rows: Prepared, most: int) -> trees.Binned:
    bins, places = np.empty(rows.positions.shape, np.uint8), np.zeros((len(rows.features), most))
    sizes = np.zeros(len(rows.features), np.int64)
    for f, feature in enumerate(rows.features):
        knots = (rows.positions[f] + np.float32(0.5)).astype(np.intp)
        runs = _runs(np.bincount(knots[: rows.count], minlength=len(feature.places)), most)
        bins[f], sizes[f] = runs.astype(np.uint8).take(knots), runs[-1] + 1
        ends = np.searchsorted(runs, np.arange(sizes[f] + 1))
        places[f, : sizes[f]] = feature.places[(ends[:-1] + ends[1:] - 1) // 2]
    columns = np.array([feature.column for feature in rows.features], np.int64)
    return trees.Binned(np.ascontiguousarray(bins.T), places, sizes, columns, rows.ordered)


def _offered(features: int) -> int:
    """How many features a tree chooses from: about its share, but no vector for only a few."""
    wanted = max(math.ceil(_SHARE * features), min(features, 4))
    return min(wanted, _MOST_FEATURES, max(LANES, padded(wanted - LANES // 2)))


class RuleLearner:
    """The bags only find how many trees to grow. Those that count are then grown on all rows."""

    def __init__(self, rows: Prepared, curves: Curves, settings: Settings, seed: int) -> None:
        self._rows, self._settings, self._seed, self.offset = rows, settings, seed, settings.rule_offset
        self._bags, self.steps = [*rows.bags, rows.everything], math.ceil(settings.trees / _STEP)
        binned = _binned(rows, int(np.clip(rows.count // settings.rows_per_bin, GROUPS, 256)))
        self._binned, self._width = tuple(binned), _offered(len(rows.features))
        bins, most, bags = binned.sizes.max(initial=0), settings.leaves, len(self._bags)
        self._growing = [tuple(trees.workspace(len(bag.train), most, bins, self._width)) for bag in self._bags]
        self._adding = [leaves.workspace(most, rows.scores) for _ in self._bags]
        scores, room = curves.offsets(self.offset), max(self.steps, self.finishing_steps(self.steps)) * _STEP
        self._slopes = buffer(bags, 2, *scores.shape[1:])
        self.arrays = {
            "scores": np.concatenate([scores, scores.mean(0, keepdims=True)]),
            "gains": np.zeros((bags, len(rows.features))),
            # The first bag's trees, until the finish replaces them.
            "sizes": np.zeros(room, np.int64),
            "splits": np.zeros((room, most - 1, 6)),
            "effects": np.zeros((room, most, rows.scores), np.float32),
        }

    def forest(self, steps: int) -> Forest:
        return Forest(*(self.arrays[name][: steps * _STEP] for name in Forest._fields))

    def _growth(self, rows: int, step: int) -> tuple[float, ...]:
        """The rate rises: a noisy table stops while it is low, and an intricate one is not held up."""
        s = self._settings
        rate = s.tree_rate * np.interp(step * _STEP, [0, s.warming_trees], [0.4, 1])
        stride = max(1 / _SHARE, rows / _MOST_ROWS)
        least = s.least_gain * np.interp(rows, [3000, 20_000], [1, 2])  # Many rows would make very many rules.
        how = Growth(rate, s.ridge, _LEAST_MASS, least, s.level_cost, s.softness, s.noise, stride)
        return tuple(map(float, how))

    def _offers(self, bag: int, rng: np.random.Generator) -> Array:
        """Each tree's features. Those that have served well are offered more often."""
        gains = self.arrays["gains"][bag]
        chances = np.sqrt(gains + 0.3 * gains.mean() + 1e-9)
        return np.argsort(rng.exponential(size=(_STEP, len(gains))) / chances)[:, : self._width].astype(np.uint32)

    def _boost(self, bag: int, step: int, regrow: bool = True) -> None:
        """Add a step's trees. Without `regrow` they are those that are there, with new effects."""
        rows, own, rng = self._rows, self._bags[bag], np.random.default_rng([self._seed, bag, step])
        forest = [array[step * _STEP :] for array in self.forest(step + 1)]
        sizes, splits, effects = forest if bag in (0, len(rows.bags)) else map(np.zeros_like, forest)
        loss, slopes, growth = rows.truth.loss, self._slopes[bag], self._growth(len(own.train), step)
        state = self.arrays["scores"][bag], rows.truth.y, own.weights, slopes
        Truth(loss, rows.truth.y, own.weights).differentiate(state[0], slopes)
        for t, (offer, seed) in enumerate(zip(self._offers(bag, rng), rng.integers(2**40, size=_STEP), strict=True)):
            if regrow:
                k, space = (step * _STEP + t + bag) % rows.scores, self._growing[bag]
                sizes[t] = trees.grow(self._binned, own.train, offer, slopes, k, growth, seed, space, splits[t])
            leaves.add_tree(
                rows.places, splits[t, : sizes[t]], growth, loss, seed, state, self._adding[bag], effects[t]
            )
        made = splits[np.arange(splits.shape[1]) < sizes[:, None]]
        self.arrays["gains"][bag] += np.bincount(made[:, 1].astype(np.intp), made[:, 5], len(rows.features))

    def search(self, step: int) -> Array:
        pool.each(lambda bag: self._boost(bag, step), range(len(self._rows.bags)))
        return self._rows.gather(self.arrays["scores"][:-1])

    def keep(self) -> None:
        """Trees are only ever added, so the best step says which count."""

    def finishing_steps(self, best: int) -> int:
        """None if so few rows were held out that the first bag's trees will do."""
        return round(best * self._settings.more_trees) * (len(self._bags[0].train) < 0.94 * self._rows.count)

    def finish(self, step: int, best: int) -> None:
        """The earlier trees would come out much the same again, so they only get new effects."""
        self._boost(len(self._rows.bags), step, regrow=step >= best // 2)
