"""The third family: Paper A's elliptical units, started by a quantizer and refined by backpropagation."""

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


def _layout(ordered: int, groups: int, features: int, scores: int, units: int) -> kernels.Layout:
    sizes = [ordered, ordered, 1, groups, 1, scores, -(-features // units), -(-scores // units)]
    return kernels.Layout(*np.cumsum(sizes).tolist())


def _distances(x: Array, centres: Array) -> Array:
    return np.asarray(
        np.square(centres).sum(1) - 2 * product(x, to_panels(centres), len(centres)) + np.square(x).sum(1)[:, None]
    )


def _quantize(x: Array, units: int) -> Array:
    """A few of Lloyd's steps from the first rows. Gives how much each row counts in each centre."""
    centres = x[np.arange(units) % len(x)]
    for _ in range(3):
        cells = np.zeros((units, len(x)), np.float32)
        cells[_distances(x, centres).argmin(1), np.arange(len(x))] = 1
        cells[np.arange(units), np.arange(units) % len(x)] += 1e-3
        cells /= cells.sum(1, keepdims=True)
        centres = product(cells, to_panels(x.T), x.shape[1])
    return cells


class PrototypeLearner:
    """Each step is a part of the schedule for every bag. `arrays` is all that must be kept between steps."""

    def __init__(self, rows: Prepared, curves: Curves, settings: Settings, seed: int) -> None:
        self._rows, self._settings, self._seed, self.offset = rows, settings, seed, settings.unit_offset
        count, bags = len(rows.bags[0].train), len(rows.bags)
        self.units = units = LANES * int(np.clip(round(settings.units * np.sqrt(count / bags) / LANES), 1, 32))
        sizes = [len(feature.places) for feature in rows.features[rows.ordered :]]
        self.layout = at = _layout(rows.ordered, sum(sizes), len(rows.features), rows.scores, units)
        self.steps = 20
        self._batch = settings.batch * (1 if count < 20_000 else 2)
        self._visits = (
            int(settings.epochs * 25 * count * (10_000 / count) ** 0.35 / self.steps / self._batch + 1) * self._batch
        )
        places = np.empty((rows.ordered, len(rows.truth.y)), np.float32)
        for feature in range(rows.ordered):
            places[feature] = rows.places(feature)
        self.firsts = at.costs + np.cumsum([0, *sizes])[:-1]
        groups = np.add(rows.positions[rows.ordered :].T, self.firsts, dtype=np.int32, casting="unsafe", order="C")
        ranges = floats(np.reshape([feature.places[[0, -1]] for feature in rows.features[: rows.ordered]], (-1, 2)))
        self.owners = owners = np.repeat(np.arange(rows.ordered, len(rows.features)), sizes)
        places = floats(places.T)
        self._data = [
            kernels.Data(places, groups, own, rows.truth.y, rows.truth.weights, owners)
            for own in curves.offsets(self.offset)
        ]
        self._spaces = [tuple(kernels.workspace(at, units, self._batch, len(sizes))) for _ in rows.bags]
        s = settings
        kinds = [
            (s.centre_rate, 0),
            (s.scale_rate, s.scale_decay),
            (s.vote_rate, 0),
            (s.cost_rate, s.cost_decay),
            (s.scale_rate, 0),
            (s.vote_rate, s.vote_decay),
            (s.metric_rate, 0),
            (0.01, 0),
        ]
        limits = np.tile([-1e9, 1e9], (at.end, 1))
        limits[: at.scales], limits[at.costs : at.gains, 0] = ranges, s.floor
        self._rates = floats(np.hstack([np.repeat(kinds, np.diff([0, *at]), 0) * [s.unit_rate, 1 / count], limits]))
        self.arrays = {"state": buffer(bags, 4, at.end, units), "best": buffer(bags, at.end, units)}
        self._curves = curves
        for bag in range(bags):
            self._start(bag)

    def _start(self, bag: int) -> None:
        rows, at, data, settings = self._rows, self.layout, self._data[bag], self._settings
        train = rows.bags[bag].train
        picks = np.random.default_rng([self._seed, bag]).choice(train, min(len(train), 10 * self.units), replace=False)
        knots = (rows.positions[:, picks] + 0.5).astype(np.intp) + self._curves.starts[:-1, None]
        effects = np.sqrt(self._curves.values[bag][:, knots].var(2).sum(0))
        metric = (effects / (effects.mean() + 1e-30) + 0.1) ** (2 * settings.relevance)
        flags = np.zeros((len(picks), len(data.owners)), np.float32)
        np.put_along_axis(flags, data.groups[picks] - at.costs, 1, 1)
        x = np.hstack([data.places[picks], flags])
        scaled = floats(x * np.sqrt(np.r_[metric[: rows.ordered], metric[data.owners]]))
        y = rows.truth.y[picks, None]
        told = y if rows.truth.loss == losses.SQUARED else y == np.arange(max(2, rows.scores))
        cells = _quantize(
            floats(np.hstack([scaled, told * np.sqrt(settings.supervision * scaled.var(0).sum())])), self.units
        )
        centres = product(cells, to_panels(x.T), x.shape[1])
        distances = _distances(scaled, product(cells, to_panels(scaled.T), x.shape[1]))
        nearest = distances.min(1).mean()
        gain = settings.sharpness / (distances.mean() - nearest + 1e-6)
        values, shares = self.arrays["state"][bag, 0], centres[:, rows.ordered :].T
        values[: at.scales] = centres[:, : rows.ordered].T
        # The squared distance of a group's indicator from the shares, as a cost for each group.
        tops = np.maximum.reduceat(shares, self.firsts - at.costs)
        values[at.costs : at.gains] = 2 * (tops[data.owners - rows.ordered] - shares)
        least = (metric[data.owners, None] * shares**2).sum(0) + (metric[rows.ordered :, None] * (1 - 2 * tops)).sum(0)
        values[at.extents] = gain * (nearest - least)
        values[at.metric :].ravel()[: len(metric)] = np.log(gain * metric)
        self.arrays["state"][bag, 3] = values

    def _advance(self, bag: int, step: int) -> Array:
        rows, own, settings = self._rows, self._rows.bags[bag], self._settings
        rng, count = np.random.default_rng([self._seed, bag, step]), len(own.train)
        picks = np.concatenate(
            [
                rng.choice(own.train, min(count, self._visits - done), replace=False)
                for done in range(0, self._visits, count)
            ]
        )
        updates = self._visits // self._batch
        first, last = (min(1, 1.5 * (1 - s / self.steps)) for s in (step, step + 1))
        pace = kernels.Pace(first, last, settings.dropout, settings.jitter, settings.averaging / (updates * self.steps))
        counters = rows.truth.loss, step * updates, int(rng.integers(2**40))
        rest = (
            self.arrays["state"][bag],
            tuple(self.layout),
            self._rates,
            tuple(map(float, pace)),
            counters,
            self._spaces[bag],
        )
        scores = np.empty((rows.scores, len(own.held)), np.float32)
        kernels.run(tuple(self._data[bag]), picks, *rest, np.empty((0, 0), np.float32))
        kernels.run(tuple(self._data[bag]), own.held.astype(np.uint32), *rest, scores)
        return scores

    def step(self, step: int) -> Array:
        """Gives the held-out rows' scores."""
        return np.concatenate(pool.each(lambda bag: self._advance(bag, step), range(len(self._rows.bags))), axis=1)

    def keep(self) -> None:
        self.arrays["best"][:] = self.arrays["state"][:, 3]
