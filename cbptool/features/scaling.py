"""Fitting the steps of preprocessing to training rows."""

import math
from dataclasses import replace

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError, UsageError
from cbptool.features import geometry, ranks
from cbptool.features.encoding import Encoding
from cbptool.features.preprocessing import Flow, Preprocessing
from cbptool.features.steps import Project, Rank, Shift, Strokes
from cbptool.kernels.columns import columns
from cbptool.kernels.simd import pool
from cbptool.kernels.simd.product import gram
from cbptool.options.stages import PrepareOptions
from cbptool.progress import warn
from cbptool.system import limits

_SAMPLE_CELLS = 1 << 21


def _strokes(encoding: Encoding, width: int) -> Strokes:
    side = math.isqrt(width)
    height, across = encoding.schema.image or (side, side)
    if height * across != width or min(height, across) < 3 or encoding.sizes.any():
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


def _shares_a_unit(ranges: Array) -> bool:
    middle = np.median(ranges)
    return bool(ranges.max() <= 2 * middle and np.quantile(ranges, 0.25) > middle / 2)


def _automatic(flow: Flow, shift: Shift, ranges: Array, encoding: Encoding, labels: Array | None, mix: bool) -> Flow:
    """Keep a unit that the columns share, else standardise. Labels then favour telling columns, and may mix them."""
    numeric = encoding.sizes[shift.kept] == 0
    sample, picks = flow.then(shift).sample(max(2000, min(10_000, _SAMPLE_CELLS // flow.width)))
    last: Shift | Rank = shift
    # A rare class may live in a column's tail, so then the tails keep their room.
    flatten = min(1.0, 30 * np.bincount(labels).min() / len(labels)) if labels is not None and mix else 0.0
    factors = np.where(numeric, 1.0, 1 / shift.scale * 2**0.5)
    if numeric.any() and _shares_a_unit(ranges[numeric]):
        # A column that is far smaller than the rest has a unit of its own, and must not vanish.
        sizes = ranges[numeric] / np.median(ranges[numeric])
        deviations = 1 / shift.scale[numeric] / np.where(sizes < 0.25, sizes, 1)
        factors[numeric] = deviations / np.sqrt(np.mean(deviations**2))
    elif ranked := ranks.rank_transform(sample, numeric, labels is not None, flatten):
        flow, last, sample = flow.then(shift), ranked, ranked.apply(sample)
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
    flow: Flow, encoding: Encoding, options: PrepareOptions, labels: Array | None, mix: bool
) -> tuple[Preprocessing, Array]:
    """The preprocessing for these encoded rows, and their features. Without `mix`, auto keeps columns apart."""
    first, magnitude = [], 1.0
    if options.features == "gradient":
        first = [_strokes(encoding, flow.width)]
        strokes = flow.then(*first).whole()
        flow = Flow(strokes.__getitem__, *strokes.shape)
    shift, ranges = _standardiser(flow)
    if options.scale == "none" or (options.scale == "auto" and (first or encoding.schema.image)):
        power = round(math.log2(ranges.max()))
        magnitude = 2.0**power if abs(power) > 20 else 1.0
        flow = flow.then(replace(shift, scale=np.full(len(shift.kept), 1 / magnitude)))
    elif options.scale == "auto":
        flow = _automatic(flow, shift, ranges, encoding, labels, mix and not options.pca)
    else:
        flow = flow.then(shift)
    if options.scale == "rank":
        flow = flow.then(ranks.rank_scores(flow.sample(max(2000, _SAMPLE_CELLS // flow.width))[0]))
    if options.pca:
        flow = flow.then(_principal_axes(flow, len(shift.kept), options.pca))
    return Preprocessing(encoding, (*first, *flow.steps), magnitude), flow.whole()
