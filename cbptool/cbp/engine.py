"""What the training kernel needs round it: its buffers, its rows and its threads."""

import math
from dataclasses import dataclass

import numpy as np

from cbptool.arrays import Array
from cbptool.cbp import parameters
from cbptool.cbp.network import Network, Perceptron
from cbptool.cbp.parameters import Rates, mapped_rows
from cbptool.kernels.simd import pool, rounding, team
from cbptool.kernels.simd.layout import LANES, buffer, floats, pad, padded
from cbptool.kernels.training import adam, backprop, forward, state
from cbptool.learning.rows import Rows
from cbptool.system import limits

METRICS = {"none": state.NO_METRIC, "diagonal": state.DIAGONAL, "full": state.FULL}
_STEP_COST = 1_000_000  # Multiply-adds in a step that make another thread worth its waiting.
_ROW_COST = 4000  # Fetching a row and its softmax, in multiply-adds.
_ROUNDED_BATCH = 4096  # A longer one leaves too few of the 16 bits for each row, and then overflows their sum.
_ROUNDED_STIMULUS = 50  # The most that a typical gain times a row's squared length may be, for rounding.
_ROUNDED_COLUMN = 1e-3  # The least mean square of a typical column, as a share of the mean over the columns.


@dataclass(frozen=True)
class Regularisation:
    """How training disturbs its rows, its units and its labels."""

    noise: float = 0.0
    dropout: float = 0.0
    smoothing: float = 0.0


_NONE = Regularisation()


class Engine:
    """Holds the flat parameters, and runs batches through the kernel."""

    def __init__(
        self,
        network: Network,
        rows: Rows,
        metric: str,
        batch: int,
        rounded: bool = False,
        regularisation: Regularisation = _NONE,
    ) -> None:
        """`rounded` allows errors of about a thousandth in a stimulus, where that is quicker."""
        self._network, self.rows = network, rows
        columns, classes = network.centres.shape[1], len(network.biases)
        depth = columns + 2 if network.scales is None else 2 * columns + 2
        is_sigmoid, direct = network.activation == "sigmoid", isinstance(network, Perceptron)
        self.batch = min(batch, len(rows))
        rounded = rounded and self.batch <= _ROUNDED_BATCH
        rounded = rounded and rounding.pays(columns, len(network)) and _bears_rounding(network, rows.x)
        self.shape = state.Shape(columns, depth, classes, METRICS[metric], is_sigmoid, direct, rounded, rows.numeric)
        self._panels = padded(len(network)) // LANES
        self._chunks = -(-self.batch // state.CHUNK)
        self._check_memory()
        self.values, self._grads = parameters.flattened(network, self.shape), parameters.blank(self.shape, self._panels)
        self.mean, self.square = buffer(*self.values.flat.shape), buffer(*self.values.flat.shape)
        self._work = self._buffers()
        self.residuals = np.ones(len(rows), np.float32)
        self._batches = self._batches_of(rows, regularisation, self.residuals)
        self._rates = self._decays = np.zeros(len(self.mean), np.float32)
        self._bounds, self.decay_factor = buffer(2, 0), 1.0

    def _check_memory(self) -> None:
        units, shape = self._panels * LANES, self.shape
        parts = (self._chunks + self._panels + 6) * parameters.metric_rows(shape) * shape.columns
        numbers = 12 * units * (shape.depth + shape.classes) + 2 * self.batch * (units + shape.depth)
        limits.check_memory("training", 4 * (numbers + parts), "lower -k or --batch-size, or use --pca")

    def _buffers(self) -> state.Buffers:
        shape, panels, batch = self.shape, self._panels, self.batch
        wide, full = padded(shape.columns), shape.metric == state.FULL
        metric = buffer(shape.columns if full else 1, wide)
        metric[:] = 1
        by_column = np.r_[: shape.depth, padded(shape.depth) + np.arange(shape.classes)]
        return state.Buffers(
            hidden=buffer(panels, shape.depth, LANES),
            pairs=forward.blank_pairs(panels * shape.rounded, shape.columns),
            outputs=buffer(padded(shape.classes) // LANES, panels * LANES, LANES),
            metric=metric,
            # An odd number of cache lines a row keeps a column out of a single cache set.
            inputs=buffer(batch + 1, padded(shape.depth + 1) | LANES),
            shorts=rounding.short_rows(batch * shape.rounded, shape.columns),
            mapped=buffer(batch if full else 1, wide),
            active=buffer(batch, panels * LANES),
            deltas=buffer(panels, batch, LANES),
            errors=buffer(batch, padded(shape.classes)),
            across=buffer((padded(shape.depth) + padded(shape.classes)) // LANES, batch, LANES),
            places=(by_column // LANES * batch * LANES + by_column % LANES).astype(np.int32),
            halves=buffer(2 * panels * (batch >= 64 and len(by_column) < 1.5 * batch), len(by_column), LANES),
            notes=buffer(len(state.NOTES), padded(batch)),
            pulls=buffer(panels, 2 * shape.columns if full else 1, LANES),
            shares=buffer(self._chunks + panels, parameters.metric_rows(shape), wide),
            tallies=np.zeros((self._chunks, 16)),
        )

    def _batches_of(self, rows: Rows, regularisation: Regularisation, residuals: Array) -> state.Batches:
        shares = np.ones(1) if rows.numeric else np.bincount(rows.y, rows.weights, self.shape.classes)
        return state.Batches(
            floats(rows.x),
            floats(rows.y),
            floats(rows.weights),
            residuals,
            np.zeros(0, np.int64),
            self.batch,
            0,
            regularisation.noise * 3**0.5,  # Uniform noise on [-1, 1) has deviation 1 / √3.
            float(regularisation.dropout),
            # Smoothing towards equal shares would drown a rare class.
            pad(regularisation.smoothing * shares / shares.sum()),
            1.0 - regularisation.smoothing,
        )

    def _parameters_of(self, flat: Array) -> state.Parameters:
        values = parameters.blank(self.shape, self._panels)
        values.flat[:] = flat
        return values

    def result(self, flat: Array | None = None) -> tuple[Network, Array | None]:
        """The network of the present parameters, or of these, and its metric."""
        return parameters.restored(
            self.values if flat is None else self._parameters_of(flat), self.shape, self._network
        )

    def spread(self, rates: Rates) -> Array:
        return parameters.spread(rates, self.shape, self._panels)

    def set_rates(self, rates: Rates, decays: Rates) -> None:
        self._rates, self._decays = self.spread(rates), self.spread(decays)

    def confine(self, bounds: Array) -> None:
        """After each step, hold the centres between these two rows."""
        self._bounds = floats(bounds)

    def reweigh(self, factors: Array | float) -> None:
        """From now on, each row counts by its own weight times this."""
        self._batches = self._batches._replace(weights=floats(self.rows.weights * factors))

    def run(self, mode: int, order: Array, key: int, schedule: Array | None = None) -> tuple[float, int]:
        """Visit these rows in batches; return their summed loss and their mistakes."""
        return self._run(mode, self._batches._replace(order=order, key=key), self.values, schedule)

    def judge(self, rows: Rows, flat: Array, leniency: float) -> tuple[Array, int]:
        """Each of these rows' loss under these parameters, with nothing disturbed; and their mistakes.

        `leniency` is added to the probability of a row's class.
        """
        batches = self._batches_of(rows, _NONE, np.zeros(len(rows), np.float32))._replace(order=np.arange(len(rows)))
        mistakes = self._run(backprop.MEASURE, batches, self._parameters_of(flat), None)[1]
        residuals = batches.residuals.astype(np.float64)
        return residuals**2 / 2 if rows.numeric else -np.log(1 - residuals + leniency), mistakes

    def error(self, loss: float, wrong: float) -> float:
        """As `Rows.error` has it, from a mean loss and a share of mistakes."""
        return self.rows.unit * math.sqrt(2 * loss) if self.rows.numeric else wrong

    def _run(
        self, mode: int, batches: state.Batches, values: state.Parameters, schedule: Array | None
    ) -> tuple[float, int]:
        steps = np.ones(-(-len(batches.order) // self.batch)) if schedule is None else schedule
        moments = adam.Adam(self.mean, self.square, self._rates, self._decays * np.float32(self.decay_factor))
        optimizer = backprop.Optimizer(mode, moments, floats(steps), self._bounds)
        board = team.new_board(max(self._chunks, 2 * self._panels))
        cost = self.step_cost()
        worth = cost // _STEP_COST if cost * len(steps) > 2 * pool.TASK_COST else 1
        workers = max(1, min(pool.threads(), worth, self._chunks))
        workload = backprop.Workload(
            batches, self.shape, values, self._grads, self._work, optimizer, *self._tasks(workers)
        )
        self._work.tallies[:] = 0
        pool.together(lambda worker: backprop.descend(workload, board, worker, workers), workers)
        loss, mistakes = self._work.tallies[:, :2].sum(0)
        return float(loss), int(mistakes)

    def _tasks(self, workers: int) -> tuple[int, int]:
        """The tasks for the rows and for the units: as large as suits the product, and equally many a thread."""
        sizes = ((self._chunks, 8), (self._panels, 3))
        rows, units = (min(size, -(-size // (most * workers)) * workers) for size, most in sizes)
        return rows, units

    def step_cost(self) -> int:
        """About how many multiply-adds one batch takes."""
        return self.batch * (self._panels * LANES * (2 * (self.shape.depth + self.shape.classes) + 50) + _ROW_COST)

    def gradient(self) -> tuple[float, int, Array]:
        """The mean loss of all rows, their mistakes, and the gradient of that loss."""
        self.mean[:] = 0
        loss, mistakes = self.run(backprop.SUM, np.arange(len(self.rows)), 0)
        return loss / len(self.rows), mistakes, self.mean * np.float32(self.batch / len(self.rows))

    def mistakes(self) -> int:
        """How many training rows the network gets wrong as they are; all if it has diverged."""
        if not np.isfinite(self.values.flat).all():
            return len(self.rows)
        network, mapping = self.result()
        return int(np.count_nonzero(network.decide(mapped_rows(self.rows.x, mapping)) != self.rows.y))


def _bears_rounding(network: Network, x: Array) -> bool:
    """Rounding errs by a share of a row's length, which must be small beside a unit's width and any column's spread."""
    if network.scales is not None or isinstance(network, Perceptron):
        return False
    squares = np.square(x[:: max(1, len(x) // 512)]).mean(0)
    units_are_wide = np.median(network.gains) * squares.sum() < _ROUNDED_STIMULUS
    return bool(units_are_wide and np.median(squares) > _ROUNDED_COLUMN * squares.mean())
