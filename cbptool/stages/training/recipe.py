"""The default settings, as rules on the data's shape and smoothness. docs/methods.md has them as a table."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cbptool.cbp.network import Network, Perceptron
from cbptool.cbp.parameters import Rates
from cbptool.features import geometry
from cbptool.features.preprocessing import Preprocessing
from cbptool.learning import constants
from cbptool.learning.rows import Rows
from cbptool.options.stages import TrainOptions

FULL_MATRIX_COLUMNS = 64
"""A full rotation or metric costs columns² a row, and needs many rows for each column."""

_LARGE = 60_000  # Rows. More of them need fewer epochs, and gain from finer steps.
_PAPER_EPOCHS = 1000


def _between(sample: Rows, fine: float, smooth: float) -> float:
    """From the value for data with fine structure to that for smooth, noisy data."""
    return fine + (smooth - fine) * sample.smoothness


def _clipped(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def units(sample: Rows) -> int:
    wanted = round(_between(sample, 7, 4) * math.sqrt(len(sample)))
    return max(len(sample.classes), min(wanted, 1000, len(sample)), 1)


def nodes(sample: Rows) -> int:
    return max(len(sample.classes), min(round(_between(sample, 0.6, 0.12) * math.sqrt(len(sample))), 100))


def most_nodes(sample: Rows) -> int:
    return 2 * nodes(sample)


def rotation(sample: Rows, transfer: str) -> str:
    """Rectangles stay upright, so that they read as rules."""
    return "none" if transfer == "rectangular" else "full" if sample.x.shape[1] <= FULL_MATRIX_COLUMNS else "axis"


def fsm_epochs(sample: Rows) -> int:
    return int(_clipped(600_000 // len(sample), 4, 12))


@dataclass(frozen=True)
class Recipe:
    """The settings of backpropagation. Most are also options."""

    epochs: int
    batch_size: int
    metric: str
    jitter: float
    dropout: float
    smoothing: float
    revisit: float  # The least chance that an epoch visits a row.
    width: float
    vote: float  # The factor on equation (4)'s output weights at the start.
    deviation: float  # The features' root mean square, the unit of the jitter.
    rates: Rates
    decays: Rates
    confined: bool = False  # Centres stay within the rows' range.
    members: int = 1  # Groups of units that learn apart.
    scatter: float = 0.0  # The deviation of the starting scales' logarithms.
    tolerance: float = 0.0  # How far held-out loss may rise before the run stops, in standard errors.


def _rates(sample: Rows, deviation: float, direct: bool, factor: float) -> Rates:
    rows, columns = sample.x.shape
    if direct:
        square = 0.005 / (deviation**2 * columns)
        rates = Rates(0.02 / (deviation * columns**0.5), square, square, 0.01, 0.01, 0.01, 0.003)
    else:
        centres = 0.007 * deviation * _clipped((rows / 3000) ** 0.35, 1, 3)
        rates = Rates(centres, 0.01, 0.025, 0.007, _between(sample, 0.04, 0.02), 0.03, _between(sample, 0.03, 0.022))
    pace = factor * _clipped((rows / 400) ** 0.44, 1, 2.5) * min(_LARGE / rows, 1) ** 0.4
    return Rates(*(pace * rate for rate in vars(rates).values()))


def _usual(options: TrainOptions, sample: Rows, size: int, deviation: float, direct: bool) -> Recipe:
    rows, columns = sample.x.shape
    batch = options.batch_size or (32 if rows < 600 else 64 if rows < 2500 else 128 if rows < 20_000 else 256)
    epochs = _clipped(45 * (_LARGE / rows) ** 0.65, 3, _between(sample, _clipped(rows / 10, 75, 150), 40))
    breadth = min((columns / 20) ** 0.2, 1.8)
    # Dropout would often silence all of a class that has few units.
    rarest = 1 if sample.numeric else max(min(map(len, sample.members)) / rows, 1 / (3 * len(sample.classes)))
    fewest = size * rarest
    return Recipe(
        epochs=round(max(epochs, _between(sample, 1000, 500) / math.ceil(rows / batch))),
        batch_size=batch,
        metric="none" if direct else "diagonal",
        jitter=_between(sample, 0.12, 0.18) * (rows / 300) ** -0.25 * breadth,
        dropout=_between(sample, 0.07, 0.45) * min(10_000 / rows, 1) ** 0.7 * _clipped((fewest - 1) / 8, 0, 1),
        smoothing=_between(sample, 0.002 * min(rows / 2000, 1), 0.015),
        revisit=_clipped(_between(sample, 1000, 3000) / rows, 0.1, 1),
        width=(options.width or 1) * _between(sample, 1, 1.8) / breadth,
        # A run of few steps has no time to learn the output weights anew.
        vote=0.1 + 4 * math.exp(-(options.epochs or 1000) * math.ceil(rows / batch) / 50),
        deviation=deviation,
        tolerance=constants.SPHERES_TOLERATED_LOSS,
        rates=_rates(sample, deviation, direct, options.rate or 1),
        decays=Rates(outputs=0.03 / rows, metric=0.2 * 30**sample.smoothness / rows, scales=0.1 / rows),
    )


def is_dense(rows: Rows, preprocessing: Preprocessing) -> bool:
    """Whether plain distance suits the features: those of images, and measurements whose nearest row tells much."""
    if preprocessing.schema.image or not preprocessing.invertible:
        return True
    measured = [column.role == "numeric" for column in preprocessing.schema.inputs]
    wide = sum(measured) > constants.DENSE_COLUMNS
    return wide if rows.numeric else (wide or all(measured)) and _neighbours_tell(rows.thinned(geometry.ROWS))


def _neighbours_tell(rows: Rows) -> bool:
    by_chance = len(rows) - np.square(np.bincount(rows.y)).sum() / len(rows)
    return bool(geometry.mistakes_of_neighbours(rows.x, rows.y) < constants.NEAR * by_chance)


def takes_ellipses(options: TrainOptions, dense: bool) -> bool:
    """Whether a codebook is trained as groups of elliptical units, which need held-out rows to stop by."""
    plain = options.stops_early and not options.grow and options.widths == "common" and options.metric != "full"
    return plain and (options.shape == "elliptical" if options.shape else not dense)


def _for_tables(plan: Recipe, options: TrainOptions, rows: Rows, size: int) -> Recipe:
    c, n = constants, len(rows)
    rates = Rates(c.CENTRE_RATE * plan.deviation, c.SCALE_RATE, c.RATE, c.RATE, c.RATE, 0.01, c.RATE)
    return replace(
        plan,
        epochs=round(max(min(c.EPOCHS, c.EPOCHS * (_LARGE / n) ** 0.65), 3, c.STEPS / math.ceil(n / plan.batch_size))),
        jitter=c.JITTER * plan.jitter,
        dropout=c.NUMBER_DROPOUT if rows.numeric else c.DROPOUT,
        smoothing=c.SMOOTH,
        width=c.WIDTH * (options.width or 1),
        vote=c.VOTE,
        rates=Rates(*((options.rate or 1) * rate for rate in vars(rates).values())),
        decays=Rates(
            outputs=c.OUTPUT_DECAY / n,
            scales=c.SCALE_DECAY / n,
            metric=c.METRIC_DECAY / n,
            extents=c.EXTENT_DECAY / n,
            gains=0,
        ),
        members=int(_clipped(size // max(c.MEMBER_UNITS, 3 * rows.outputs), 1, c.MEMBERS)),
        scatter=c.SCATTER,
        tolerance=c.TOLERATED_LOSS,
    )


def recipe(options: TrainOptions, sample: Rows, start: Network, deviation: float, dense: bool, checked: bool) -> Recipe:
    """A `checked` run has held-out rows to stop by."""
    direct, free = isinstance(start, Perceptron), options.optimizer == "ambp" or options.until_correct
    plan = replace(_usual(options, sample, len(start), deviation, direct), confined=not (dense or direct or free))
    if checked and start.sharp and takes_ellipses(options, dense):
        plan = _for_tables(plan, options, sample, len(start))
    if free:  # As in Paper A: nothing but the training error counts.
        plan = replace(
            plan,
            epochs=_PAPER_EPOCHS,
            jitter=0,
            dropout=0,
            smoothing=0,
            revisit=1,
            width=options.width or 1,
            vote=4,
            decays=Rates(),
        )
    if options.optimizer == "ambp":
        plan = replace(plan, metric="none", batch_size=256)
    if sample.numeric and not plan.scatter:
        plan = replace(plan, smoothing=0, dropout=0, jitter=plan.jitter / 2)
    given = options.given()
    return replace(
        plan, **{name: given[name] for name in ("epochs", "metric", "jitter", "dropout", "smoothing") if name in given}
    )
