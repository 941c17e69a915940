"""The default settings, from the data's shape and smoothness and the numbers in learning/constants.py."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cbptool.cbp.network import Network, Perceptron
from cbptool.cbp.parameters import Rates
from cbptool.features import geometry
from cbptool.features.preprocessing import Preprocessing
from cbptool.learning import constants as c
from cbptool.learning.rows import Rows
from cbptool.options.stages import TrainOptions

FULL_MATRIX_COLUMNS = 64
"""A full rotation or metric costs columns² a row, and needs many rows for each column."""

_MOST_UNITS, _MOST_NODES, _PAPER_EPOCHS = 1000, 100, 1000
_JITTER_ROWS = 300  # The size of table that the constants for jitter are given for.


def _between(rows: Rows, values: tuple[float, float]) -> float:
    """From the value for data with fine structure to that for smooth, noisy data."""
    return values[0] + (values[1] - values[0]) * rows.smoothness


def _clipped(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def units(rows: Rows) -> int:
    wanted = round(_between(rows, c.UNITS) * math.sqrt(len(rows)))
    return max(len(rows.classes), min(wanted, _MOST_UNITS, len(rows)), 1)


def nodes(rows: Rows) -> int:
    return max(len(rows.classes), min(round(_between(rows, c.NODES) * math.sqrt(len(rows))), _MOST_NODES))


def most_nodes(rows: Rows) -> int:
    return 2 * nodes(rows)


def rotation(rows: Rows, transfer: str) -> str:
    """Rectangles stay upright, so that they read as rules."""
    return "none" if transfer == "rectangular" else "full" if rows.x.shape[1] <= FULL_MATRIX_COLUMNS else "axis"


def fsm_epochs(rows: Rows) -> int:
    return int(_clipped(10 * c.LARGE_ROWS // len(rows), c.FSM_EPOCHS // 3, c.FSM_EPOCHS))


def neighbours_tell(rows: Rows) -> bool:
    """Whether a row's nearest other row is a good guide to its class."""
    rows = rows.thinned(geometry.ROWS)
    by_chance = len(rows) - np.square(np.bincount(rows.y)).sum() / len(rows)
    return bool(geometry.mistakes_of_neighbours(rows.x, rows.y) < c.NEAR * by_chance)


def is_dense(rows: Rows, preprocessing: Preprocessing) -> bool:
    """Whether plain distance suits the features: those of images, and measurements whose nearest row tells much."""
    if preprocessing.schema.image or not preprocessing.invertible:
        return True
    measured = [column.role == "numeric" for column in preprocessing.schema.inputs]
    wide = sum(measured) > c.DENSE_COLUMNS
    return wide if rows.numeric else (wide or all(measured)) and neighbours_tell(rows)


def takes_ellipses(options: TrainOptions, dense: bool) -> bool:
    """Whether a codebook is trained as groups of elliptical units, which need held-out rows to stop by."""
    plain = options.stops_early and not options.grow and options.widths == "common" and options.metric != "full"
    return plain and (options.shape == "elliptical" if options.shape else not dense)


@dataclass(frozen=True)
class Recipe:
    """The settings of backpropagation. Most are also options."""

    epochs: int
    batch_size: int
    metric: str
    deviation: float  # The features' root mean square, the unit of the jitter.
    width: float
    vote: float  # The factor on equation (4)'s output weights at the start.
    rates: Rates
    decays: Rates = Rates()  # noqa: RUF009
    jitter: float = 0.0
    dropout: float = 0.0
    smoothing: float = 0.0
    revisit: float = 1.0  # The least chance that an epoch visits a row.
    confined: bool = False  # Centres stay within the rows' range.
    members: int = 1  # Groups of units that learn apart.
    scatter: float = 0.0  # The deviation of the starting scales' logarithms.
    leniency: float = 1e-7  # Added to a held-out row's probability before its loss is judged.
    tolerance: float = 0.0  # How far held-out loss may rise before the run stops, in standard errors.

    @property
    def elliptical(self) -> bool:
        """Whether these are the settings for groups of elliptical units, which alone start from scattered scales."""
        return self.scatter > 0

    def steps(self, rows: Rows) -> int:
        """Of one epoch."""
        return math.ceil(len(rows) / self.batch_size)


def _epoch_limit(epochs: float, rows: Rows) -> float:
    """The most epochs for these rows, given the most for LARGE_ROWS. A larger table needs fewer."""
    return max(3, epochs * float((c.LARGE_ROWS / len(rows)) ** c.LARGE_POWER))


def _rates(rows: Rows, deviation: float, direct: bool) -> Rates:
    size, columns = rows.x.shape
    if direct:  # Each kind of a perceptron's weights moves a stimulus about equally far.
        square = 0.005 / (deviation**2 * columns)
        rates = Rates(0.02 / (deviation * columns**0.5), square, square, 0.01, 0.01, 0.01, 0.003)
    else:
        centres = c.SPHERE_CENTRE_RATE * deviation * _clipped((size / 3000) ** c.PACE_POWER, 1, 3)
        outputs, metric = _between(rows, c.SPHERE_OUTPUT_RATE), _between(rows, c.SPHERE_METRIC_RATE)
        rates = Rates(centres, c.SCALE_RATE / 4, c.SPHERE_GAIN_RATE, c.SPHERE_EXTENT_RATE, outputs, c.RATE, metric)
    return rates.times(_clipped((size / 400) ** c.PACE_POWER, 1, 2.5) * min(c.LARGE_ROWS / size, 1) ** c.PACE_POWER)


def _as_in_the_paper(options: TrainOptions, rows: Rows, deviation: float, direct: bool) -> Recipe:
    """Nothing but the training error counts."""
    size, ambp = len(rows), options.optimizer == "ambp"
    batch = options.batch_size or (
        256 if ambp or size >= 20_000 else 128 if size >= 2500 else 64 if size >= 600 else 32
    )
    metric = "none" if direct or ambp else "diagonal"
    return Recipe(_PAPER_EPOCHS, batch, metric, deviation, width=1, vote=4, rates=_rates(rows, deviation, direct))


def _for_spheres(plan: Recipe, rows: Rows, units: int) -> Recipe:
    size, columns = rows.x.shape
    most, few = c.SPHERE_EPOCHS
    # Fine data gets an epoch for every ten rows, from half of the most to all of it.
    epochs = min(_between(rows, (_clipped(size / 10, most / 2, most), few)), _epoch_limit(c.SPHERE_LARGE_EPOCHS, rows))
    breadth, (fine, smooth) = min((columns / 20) ** c.BREADTH_POWER, 1.8), c.SPHERE_METRIC_DECAY
    plan = replace(
        plan,
        epochs=round(max(epochs, _between(rows, c.SPHERE_STEPS) / plan.steps(rows))),
        jitter=_between(rows, c.SPHERE_JITTER) * (size / _JITTER_ROWS) ** -0.25 * breadth,
        width=_between(rows, c.SPHERE_WIDTH) / breadth,
        decays=Rates(
            outputs=c.SPHERE_OUTPUT_DECAY, metric=fine * (smooth / fine) ** rows.smoothness, scales=c.SCALE_DECAY
        ).times(1 / size),
        tolerance=c.SPHERE_TOLERANCE,
        leniency=c.SPHERE_LENIENCY,
    )
    if rows.numeric:
        return replace(plan, jitter=plan.jitter / 2)
    # Dropout would often silence all of a class that has few units.
    fewest = units * max(min(map(len, rows.members)) / size, 1 / (3 * len(rows.classes)))
    dropout = (
        _between(rows, c.SPHERE_DROPOUT) * min(10_000 / size, 1) ** c.LARGE_POWER * _clipped((fewest - 1) / 8, 0, 1)
    )
    little, much = c.SPHERE_SMOOTHING
    return replace(plan, dropout=dropout, smoothing=_between(rows, (little * min(size / 2000, 1), much)))


def _for_ellipses(plan: Recipe, rows: Rows, units: int) -> Recipe:
    """A number is often nearly free of noise, and then repays larger groups and a longer, bolder run."""
    steps, pace = (c.NUMBER_STEPS, c.NUMBER_PACE) if rows.numeric else (c.STEPS, 1)
    least = c.NUMBER_MEMBER_UNITS if rows.numeric else max(c.MEMBER_UNITS, 3 * rows.outputs)
    rates = Rates(0, c.SCALE_RATE, c.RATE, c.RATE, c.RATE, c.RATE / 3, c.RATE).times(pace)
    plan = replace(
        plan,
        epochs=round(
            max(min(c.EPOCHS, _epoch_limit(c.LARGE_EPOCHS, rows)), min(steps / plan.steps(rows), _PAPER_EPOCHS))
        ),
        width=c.WIDTH,
        rates=replace(rates, centres=c.CENTRE_RATE * plan.deviation),
        decays=Rates(0, c.SCALE_DECAY, 0, c.EXTENT_DECAY, c.OUTPUT_DECAY, 0, c.METRIC_DECAY).times(1 / len(rows)),
        members=int(_clipped(units // least, 1, c.MEMBERS)),
        scatter=c.SCATTER,
        tolerance=c.TOLERANCE,
    )
    if rows.numeric:
        return plan
    return replace(plan, dropout=c.DROPOUT, jitter=c.JITTER * min(_JITTER_ROWS / len(rows), 1) ** 0.5)


def recipe(options: TrainOptions, rows: Rows, start: Network, deviation: float, dense: bool, checked: bool) -> Recipe:
    """A `checked` run has held-out rows to stop by."""
    direct, given = isinstance(start, Perceptron), options.given()
    plan = _as_in_the_paper(options, rows, deviation, direct)
    if options.optimizer == "adam" and not options.until_correct:
        elliptical = checked and start.sharp and takes_ellipses(options, dense)
        plan = replace(
            (_for_ellipses if elliptical else _for_spheres)(plan, rows, len(start)),
            revisit=_clipped(_between(rows, c.REVISITED_ROWS) / len(rows), 0.1, 1),
            # A run of few steps has no time to learn the output weights anew.
            vote=0.1 + plan.vote * math.exp(-(options.epochs or _PAPER_EPOCHS) * plan.steps(rows) / 50),
            confined=not (dense or direct),
        )
    plan = replace(plan, width=plan.width * (options.width or 1), rates=plan.rates.times(options.rate or 1))
    return replace(
        plan, **{name: given[name] for name in ("epochs", "metric", "jitter", "dropout", "smoothing") if name in given}
    )
