"""Fitting the steps of preprocessing to training rows."""

import math
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from cbptool import limits
from cbptool.data import geometry
from cbptool.data.preprocessing import Flow, Preprocessing
from cbptool.data.schema import Schema
from cbptool.data.steps import Project, Rank, Shift, Strokes
from cbptool.errors import DataError, UsageError
from cbptool.kernels import columns, pool
from cbptool.kernels.layout import Array
from cbptool.kernels.product import gram
from cbptool.options.stages import PrepareOptions
from cbptool.progress import warn

_HEAVY_KURTOSIS = 8
_KNOTS = 17
_SAMPLE_CELLS = 1 << 21


def _strokes(schema: Schema, width: int) -> Strokes:
    side = math.isqrt(width)
    height, across = schema.image or (side, side)
    if height * across != width or min(height, across) < 3 or any(c.levels for c in schema.inputs):
        raise UsageError(
            f"--features gradient needs images, or a square number of numeric columns, not {width:,} columns"
        )
    return Strokes(int(height), int(across))


def _standardiser(flow: Flow) -> tuple[Shift, Array]:
    """The shift to zero mean and unit deviation, without constant columns; and each column's range."""
    origin = flow.block(slice(0, 1))[0].astype(np.float64)

    def summarise(_: slice, block: Array) -> Array:
        out = np.zeros((4, flow.width))
        columns.summarise(block, origin, out)
        return out

    low, high, sums, squares = np.stack(flow.map(summarise), axis=1)
    if not np.isfinite(squares.sum()):
        raise DataError("the data has numbers past the limit of 1e150; mend them, or name them with --missing")
    mean = sums.sum(0) / flow.rows
    deviation = np.sqrt(np.maximum(squares.sum(0) / flow.rows - mean**2, 0))
    kept = np.flatnonzero(deviation > 0)
    # A mean with few digits adds to an offset exactly, so the offset changes no bit of the features.
    grain = np.ldexp(1.0, np.frexp(deviation)[1] - 20)
    mean = np.round(mean / grain) * grain
    if not len(kept):
        warn("Every column is constant, so the model cannot tell rows apart.")
        return Shift(np.arange(1), origin[:1], np.ones(1), origin), np.ones(1)
    return Shift(kept, (origin + mean)[kept], 1 / deviation[kept], origin), (high.max(0) - low.min(0))[kept]


def _standardised(step: Rank, sample: Array) -> tuple[Rank, Array]:
    """The step with scores of mean 0 and deviation 1, and their correlation with each standardised column."""
    scores = step.apply(np.array(sample, order="C"))
    mean, spread = scores.mean(0, dtype=np.float64), scores.std(0, dtype=np.float64)
    spread[spread == 0] = 1
    return replace(step, values=(step.values - mean) / spread), np.mean(scores * sample, 0, np.float64) / spread


def _rank_scores(sample: Array, flatten: bool = False) -> Rank:
    """Through a few quantiles of each column to the normal deviates of their mid-ranks.

    With `flatten`, a column that is far from normal gets the mid-ranks themselves, which give its tails no
    more room than its middle. One that is nearly normal must stay straight, or a linear map could not unmix it.
    """
    ordered, rows = np.sort(sample.T, axis=1), len(sample)
    normal = NormalDist()
    reach = min(normal.inv_cdf(1 - 0.5 / max(rows, 2)), 3.0)
    shares = [0.0, *(normal.cdf(z) for z in np.linspace(-reach, reach, _KNOTS)[1:-1]), 1.0]
    knots = ordered[:, np.round(np.array(shares) * (rows - 1)).astype(int)]
    places = [np.searchsorted(c, k) + np.searchsorted(c, k, "right") for c, k in zip(ordered, knots, strict=True)]
    ranks, deviates = np.transpose(places) / (2 * rows), np.linspace(-5, 5, 401)
    values = np.interp(ranks, [normal.cdf(z) for z in deviates], deviates)
    step, straightness = _standardised(Rank(knots.T.astype(np.float64), values, np.ones(sample.shape[1])), sample)
    if not flatten:
        return step
    share = np.clip((1 - straightness / np.maximum(sample.std(0), 1e-30)) / 0.02, 0, 1)
    return _standardised(replace(step, values=values + share * ((ranks - 0.5) * 12**0.5 - values)), sample)[0]


def _shares_a_unit(ranges: Array) -> bool:
    middle = np.median(ranges)
    return bool(ranges.max() <= 2 * middle and np.quantile(ranges, 0.25) > middle / 2)


def _tamed(sample: Array, numeric: Array, supervised: bool) -> Rank | None:
    """Rank scores for the numeric columns; the others pass unchanged.

    They would close the gaps between clusters, so without labels only heavy tails get them.
    """
    chosen = numeric & (supervised or np.square(sample * sample).mean(0) > _HEAVY_KURTOSIS)
    if not chosen.any():
        return None
    scores, size = _rank_scores(sample[:, chosen], flatten=supervised), sample.shape[1]
    knots, values = np.zeros((_KNOTS, size)), np.zeros((_KNOTS, size))
    knots[:, chosen], values[:, chosen] = scores.knots, scores.values
    return Rank(knots, values, np.ones(size))


def _automatic(flow: Flow, shift: Shift, ranges: Array, schema: Schema, labels: Array | None, mix: bool) -> Flow:
    """Keep a unit that the columns share, else standardise. Labels then favour telling columns, and may mix them."""
    numeric = shift.kept < sum(column.role == "numeric" for column in schema.inputs)
    sample, picks = flow.then(shift).sample(max(2000, min(10_000, _SAMPLE_CELLS // flow.width)))
    last: Shift | Rank = shift
    factors = np.where(numeric, 1.0, 1 / shift.scale * 2**0.5)
    if numeric.any() and _shares_a_unit(ranges[numeric]):
        # A column that is far smaller than the rest has a unit of its own, and must not vanish.
        sizes = ranges[numeric] / np.median(ranges[numeric])
        deviations = 1 / shift.scale[numeric] / np.where(sizes < 0.25, sizes, 1)
        factors[numeric] = deviations / np.sqrt(np.mean(deviations**2))
    elif tamed := _tamed(sample, numeric, labels is not None):
        flow, last, sample = flow.then(shift), tamed, tamed.apply(sample)
    if labels is not None:
        factors *= geometry.emphasis(sample, labels[picks])
    factors /= np.sqrt(np.mean(factors**2))
    flow = flow.then(last.rescaled(factors))
    if labels is None or not mix:
        return flow
    some = np.random.default_rng(0).permutation(len(sample))[: geometry.ROWS]
    matrix = geometry.whitening(sample[some] * factors.astype(np.float32), labels[picks[some]])
    return flow if matrix is None else flow.then(Project(matrix))


def _principal_axes(flow: Flow, width: int, wanted: int) -> Project:
    """Features are centred already, so their Gram matrix is their covariance."""
    limits.check_memory("--pca", 40 * min(width, flow.rows) ** 2, "use fewer columns")
    if wanted > min(width, flow.rows):
        warn(f"--pca {wanted} is more than the data has; keeping {min(width, flow.rows)} axes.")
    if flow.rows < width:
        axes = np.linalg.svd(flow.whole().astype(np.float64), full_matrices=False)[2].T
    else:
        total, size = np.zeros((width, width)), max(2048, 4 * width)
        for first in range(0, flow.rows, 16 * size):  # Sixteen partial sums at a time bound the memory.
            blocks = [
                slice(at, min(at + size, flow.rows)) for at in range(first, min(first + 16 * size, flow.rows), size)
            ]
            for square in pool.each(lambda rows: gram(flow.through(flow.block(rows))), blocks):
                total += square
        axes = np.linalg.eigh(total)[1][:, ::-1]
    axes = axes[:, :wanted]
    return Project(axes * np.sign(axes[np.abs(axes).argmax(0), np.arange(axes.shape[1])]))


def fit(
    flow: Flow, schema: Schema, options: PrepareOptions, labels: Array | None, mix: bool
) -> tuple[Preprocessing, Array]:
    """The preprocessing for these encoded rows, and their features. Without `mix`, auto keeps columns apart."""
    first, unit = [], 1.0
    if options.features == "gradient":
        first = [_strokes(schema, flow.width)]
        strokes = flow.then(*first).whole()
        flow = Flow(strokes.__getitem__, *strokes.shape)
    shift, ranges = _standardiser(flow)
    if options.scale == "none" or (options.scale == "auto" and (first or schema.image)):
        power = round(math.log2(ranges.max()))
        unit = 2.0**power if abs(power) > 20 else 1.0
        flow = flow.then(replace(shift, scale=np.full(len(shift.kept), 1 / unit)))
    elif options.scale == "auto":
        flow = _automatic(flow, shift, ranges, schema, labels, mix and not options.pca)
    else:
        flow = flow.then(shift)
    if options.scale == "rank":
        flow = flow.then(_rank_scores(flow.sample(max(2000, _SAMPLE_CELLS // flow.width))[0]))
    if options.pca:
        flow = flow.then(_principal_axes(flow, len(shift.kept), options.pca))
    return Preprocessing(schema, (*first, *flow.steps), unit), flow.whole()
