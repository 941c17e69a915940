"""The third family: Paper A's elliptical units, started by a quantizer and refined by backpropagation."""

import math

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.mixed import losses
from cbptool.kernels.mixed import prototypes as kernels
from cbptool.kernels.simd import pool
from cbptool.kernels.simd.layout import LANES, buffer, floats, to_panels
from cbptool.kernels.simd.product import product
from cbptool.mixed.curves import Curves
from cbptool.mixed.prepared import Prepared
from cbptool.mixed.settings import Settings

_STEPS = 20
_MOST_UNITS = 512  # Of one bag.
_AMPLE_ROWS = 50_000  # More rows than these get no more units.
# In many columns no row is near a centre, and with a large extent one that came there would get a huge vote.
_FIRST_EXTENT, _MOST_EXTENT = 1.0, 4.0
_ROWS_PER_UNIT = 10  # That the quantizer sees.
_NOTHING = np.empty((0, 0), np.float32)


def _layout(ordered: int, groups: int, features: int, scores: int, units: int) -> kernels.Layout:
    sizes = [ordered, ordered, 1, groups, 1, scores, -(-features // units), -(-scores // units)]
    return kernels.Layout(*np.cumsum(sizes).tolist())


def _times(a: Array, b: Array) -> Array:
    """a bᵀ, with the same bits on any number of threads."""
    return product(a, to_panels(b), len(b))


def _distances(x: Array, centres: Array) -> Array:
    return np.asarray(np.square(centres).sum(1) - 2 * _times(x, centres) + np.square(x).sum(1)[:, None])


def _quantize(x: Array, units: int) -> Array:
    """A few of Lloyd's steps from the first rows. Gives how much each row counts in each centre."""
    seeds = np.arange(units) % len(x)
    centres = x[seeds]
    for _ in range(2):
        cells = np.zeros((units, len(x)), np.float32)
        cells[_distances(x, centres).argmin(1), np.arange(len(x))] = 1
        cells[np.arange(units), seeds] += 1e-3
        cells /= cells.sum(1, keepdims=True)
        centres = _times(cells, x.T)
    return cells


class PrototypeLearner:
    """Each bag trains units of its own, and at last shows them all rows for a while."""

    def __init__(self, rows: Prepared, curves: Curves, settings: Settings, seed: int) -> None:
        self._rows, self._settings, self._seed, self.offset = rows, settings, seed, settings.unit_offset
        count, bags, self.steps = len(rows.bags[0].train), len(rows.bags), _STEPS
        size = math.sqrt(count / 10_000)
        wanted = settings.units * math.sqrt(min(count, _AMPLE_ROWS) / 10_000 * min(rows.scores, 16)) / bags**0.25
        self.units = units = LANES * int(np.clip(round(max(wanted, rows.scores) / LANES), 1, _MOST_UNITS // LANES))
        sizes = [len(feature.places) for feature in rows.features[rows.ordered :]]
        self.layout = at = _layout(rows.ordered, sum(sizes), len(rows.features), rows.scores, units)
        self._batch = LANES * int(np.clip(round(4 * size**0.7), 1, 32))
        self._updates = math.ceil(settings.epochs * count / size / _STEPS / self._batch)
        self.firsts = at.costs + np.cumsum([0, *sizes])[:-1]
        self._owners = np.repeat(np.arange(rows.ordered, len(rows.features)), sizes)
        self._places = floats(rows.places[: rows.ordered].T)
        self._groups = np.add(rows.places[rows.ordered :].T, self.firsts, dtype=np.int32, casting="unsafe", order="C")
        self._offsets, self._rates = curves.offsets(self.offset), self._rates_and_limits(count)
        self._spaces = [tuple(kernels.workspace(at, units, self._batch, len(sizes))) for _ in rows.bags]
        self.arrays = {"state": buffer(bags, 4, at.end, units), "best": buffer(bags, at.end, units)}
        for bag in range(bags if rows.features else 0):
            self._start(bag, curves)

    def _rates_and_limits(self, count: int) -> Array:
        """For each row of parameters. Centres stay within the data's range, and a cost is never below 0."""
        s, at = self._settings, self.layout
        # Centres, scales, extents, costs, gains, votes, the metric and biases.
        rates = np.array([1, 2.5, 2, 1, 2.5, 2 if self._rows.classes else 1, 2, 0.4]) * s.unit_rate
        decays = np.array([0, 1 / 3, 0, 1, 0, 1, 0, 0]) * s.decay / count
        table = np.column_stack([rates, decays, np.tile([-1e9, 1e9], (8, 1))]).repeat(np.diff([0, *at]), 0)
        for row, feature in enumerate(self._rows.features[: at.scales]):
            table[row, 2:] = feature.places[[0, -1]]
        table[at.costs : at.gains, 2], table[at.extents, 3] = 0, _MOST_EXTENT
        return floats(table)

    def _start(self, bag: int, curves: Curves) -> None:
        """Quantize some rows with their targets, in a metric that favours the columns with strong curves."""
        rows, at, owners, settings = self._rows, self.layout, self._owners, self._settings
        train, rng = rows.bags[bag].train, np.random.default_rng([self._seed, bag])
        picks = rng.choice(train, min(len(train), _ROWS_PER_UNIT * self.units), replace=False)
        knots = (rows.positions[:, picks] + 0.5).astype(np.intp) + curves.starts[:-1, None]
        effects = np.sqrt(curves.values[bag][:, knots].var(2).sum(0))
        metric = (effects / (effects.mean() + 1e-30) + 0.1) ** settings.relevance
        flags = np.zeros((len(picks), len(owners)), np.float32)
        np.put_along_axis(flags, self._groups[picks] - at.costs, 1, 1)
        x, y = np.hstack([self._places[picks], flags]), rows.truth.y[picks, None]
        stretch = np.sqrt(np.r_[metric[: rows.ordered], metric[owners]]).astype(np.float32)
        scaled, told = x * stretch, y if rows.truth.loss == losses.SQUARED else y == np.arange(max(2, rows.scores))
        told = told * np.sqrt(scaled.var(0).sum() / 3)
        centres = _times(_quantize(floats(np.hstack([scaled, told])), self.units), x.T)
        distances = _distances(scaled, centres * stretch)
        nearest = distances.min(1).mean()
        gain = settings.sharpness / max(
            distances.mean() - nearest, settings.sharpness * nearest / (_FIRST_EXTENT + 1) + 1e-3
        )
        values, shares = self.arrays["state"][bag, 0], centres[:, rows.ordered :].T
        values[: at.scales] = centres[:, : rows.ordered].T
        # The squared distance of a group's indicator from the shares, as a cost for each group.
        tops = np.maximum.reduceat(shares, self.firsts - at.costs)
        values[at.costs : at.gains] = 2 * (tops[owners - rows.ordered] - shares)
        least = (metric[owners, None] * shares**2).sum(0) + (metric[rows.ordered :, None] * (1 - 2 * tops)).sum(0)
        values[at.extents] = np.minimum(gain * (nearest - least), _FIRST_EXTENT)
        values[at.metric :].ravel()[: len(metric)] = np.log(gain * metric)
        self.arrays["state"][bag, 3] = self.arrays["best"][bag] = values

    def _run(self, bag: int, picks: Array, pace: kernels.Pace, counters: tuple[int, int], out: Array) -> None:
        truth, state = self._rows.truth, self.arrays["state"][bag]
        data = kernels.Data(self._places, self._groups, self._offsets[bag], truth.y, truth.weights, self._owners)
        how = tuple(self.layout), self._rates, tuple(map(float, pace)), (truth.loss, *counters)
        kernels.run(tuple(data), picks, state, *how, self._spaces[bag], out)

    def _train(self, bag: int, rows: Array, step: int, rates: Array) -> None:
        """One step, over which the factor on the rates goes from one value to another."""
        rng, visits = np.random.default_rng([self._seed, bag, step]), self._updates * self._batch
        rounds = rng.permuted(np.tile(rows, (visits // len(rows), 1)), axis=1)
        picks = np.concatenate([rounds.ravel(), rng.choice(rows, visits % len(rows), replace=False)])
        # A missing unit moves a number far more than it moves a class.
        dropout = self._settings.dropout * (1 if self._rows.classes else 0.15)
        pace = kernels.Pace(rates[0], rates[1], dropout, min(1, 2 / self._updates))
        self._run(bag, picks, pace, (step * self._updates, int(rng.integers(2**40))), _NOTHING)

    def search(self, step: int) -> Array:
        """The rate stays level for a third of the steps, and then falls to 0."""

        def advance(bag: int) -> Array:
            own = self._rows.bags[bag]
            self._train(bag, own.train, step, np.interp([step, step + 1], [_STEPS / 3, _STEPS], [1, 0]))
            scores = np.empty((self._rows.scores, len(own.held)), np.float32)
            self._run(bag, own.held.astype(np.uint32), kernels.Pace(0, 0, 0, 0), (0, 0), scores)
            return scores

        return np.concatenate(pool.each(advance, range(len(self._rows.bags))), axis=1)

    def keep(self) -> None:
        self.arrays["best"][:] = self.arrays["state"][:, 3]

    def finishing_steps(self, best: int) -> int:
        return round(best * self._settings.more_epochs)

    def finish(self, step: int, best: int) -> None:
        state, steps = self.arrays["state"], self.finishing_steps(best)
        if not step:
            state[:, 0] = state[:, 3] = self.arrays["best"]
        rows, rates = self._rows.everything.train, np.interp([step, step + 1], [0, steps], [0.45, 0])
        pool.each(lambda bag: self._train(bag, rows, _STEPS + step, rates), range(len(state)))
        self.keep()
