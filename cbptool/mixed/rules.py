"""The second family: boosted trees with soft edges, each of whose splits is a rule."""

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


def _binned(rows: Prepared, settings: Settings) -> trees.Binned:
    """Runs of knots as bins of about equal shares."""
    most = int(np.clip(rows.count // settings.rows_per_bin, GROUPS, 256))
    bins, places = np.empty(rows.positions.shape, np.uint8), np.zeros((len(rows.features), most))
    sizes = np.zeros(len(rows.features), np.int64)
    for f, feature in enumerate(rows.features):
        knots = len(feature.places)
        size = min(knots, most)
        bins[f] = (np.arange(knots) * size // knots).astype(np.uint8).take((rows.positions[f] + 0.5).astype(np.int32))
        places[f, :size] = feature.places[((np.arange(size) + 0.5) * knots / size).astype(np.intp)]
        sizes[f] = size * (f < rows.ordered)
    columns = np.array([feature.column for feature in rows.features], np.int64)
    return trees.Binned(np.ascontiguousarray(bins.T), places, sizes, columns)


class RuleLearner:
    """Each step adds a few trees to every bag. `arrays` is all that must be kept between steps."""

    def __init__(self, rows: Prepared, curves: Curves, settings: Settings, seed: int) -> None:
        self._rows, self._settings, self._seed = rows, settings, seed
        self._binned, self._places = _binned(rows, settings), buffer(*rows.positions.shape)
        for feature in range(len(rows.features)):
            self._places[feature] = rows.places(feature)
        bags, self._batch = len(rows.bags), 6
        self.steps = -(-settings.trees // self._batch)
        self.offset = settings.rule_offset
        shape = bags, self.steps * self._batch, settings.leaves
        self.arrays = {
            "scores": curves.offsets(self.offset),
            "sizes": np.zeros(shape[:2], np.int64),
            "trees": np.zeros((*shape[:2], settings.leaves - 1, 6)),
            "effects": np.zeros((*shape, rows.scores), np.float32),
            "gains": np.zeros((bags, len(rows.features))),
        }
        # As many whole vectors of features as are near the share.
        wanted = max(int(np.ceil(settings.column_share * len(rows.features))), min(len(rows.features), 6))
        self._width = min(wanted, _MOST_FEATURES, max(LANES, padded(wanted - LANES // 2)))
        bins = max(GROUPS, self._binned.sizes.max(initial=0))
        self._spaces = [
            (
                tuple(trees.workspace(len(bag.train), settings.leaves, bins, self._width)),
                leaves.workspace(settings.leaves, rows.scores),
            )
            for bag in rows.bags
        ]

    def _grow(self, bag: int, step: int) -> None:
        rows, own, settings = self._rows, self._rows.bags[bag], self._settings
        scores, sizes, grown, effects, gains = (array[bag] for array in self.arrays.values())
        rng, stride = (
            np.random.default_rng([self._seed, bag, step]),
            max(1 / settings.row_share, len(own.train) / _MOST_ROWS),
        )
        how = Growth(
            settings.tree_rate,
            settings.ridge,
            settings.least_mass,
            settings.least_gain,
            settings.level_cost,
            settings.softness,
            settings.noise,
            stride,
            settings.shrink,
        )
        growth = tuple(map(float, how))
        state = scores, rows.truth.y, own.weights, Truth(rows.truth.loss, rows.truth.y, own.weights).slopes(scores)[1]
        # Features that have served well are offered more often.
        chances = np.sqrt(gains + 0.3 * gains.mean() + 1e-9)
        offers = np.argsort(rng.exponential(size=(self._batch, len(gains))) / chances)[:, : self._width].astype(
            np.uint32
        )
        first, binned = step * self._batch, tuple(self._binned)
        for t, offer, seed in zip(
            range(first, first + self._batch), offers, rng.integers(2**40, size=self._batch).tolist(), strict=True
        ):
            k = (t + bag) % rows.scores
            sizes[t] = size = trees.grow(
                binned, own.train, offer, state[3], k, growth, seed, self._spaces[bag][0], grown[t]
            )
            leaves.add_tree(
                self._places, grown[t, :size], growth, rows.truth.loss, state, self._spaces[bag][1], effects[t]
            )
        splits = grown[first : first + self._batch].reshape(-1, 6)
        gains += np.bincount(splits[:, 1].astype(np.intp), splits[:, 5], len(gains))

    def step(self, step: int) -> Array:
        """Gives the held-out rows' scores."""
        pool.each(lambda bag: self._grow(bag, step), range(len(self._rows.bags)))
        return self._rows.gather(self.arrays["scores"])

    def keep(self) -> None:
        """Trees are only ever added, so the best step says which count."""
