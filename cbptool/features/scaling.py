"""Fitting the steps of preprocessing to training rows."""

import math
from dataclasses import replace

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import UsageError
from cbptool.features import constants, geometry, ranks
from cbptool.features.encoding import Encoding
from cbptool.features.judging import Jury, whitening
from cbptool.features.preprocessing import Flow, Preprocessing
from cbptool.features.spread import Bulk, Spread, plain_spread, spread_of
from cbptool.features.steps import Project, Rank, Root, Shift, Strokes
from cbptool.kernels.columns import columns
from cbptool.kernels.simd import pool
from cbptool.kernels.simd.product import gram
from cbptool.options.stages import PrepareOptions
from cbptool.progress import warn
from cbptool.system import limits

_SAMPLE_CELLS = 1 << 21


def _sample(flow: Flow) -> tuple[Array, Array]:
    return flow.sample(max(2000, min(10_000, _SAMPLE_CELLS // flow.width)))


def _strokes(encoding: Encoding, width: int) -> Strokes:
    side = math.isqrt(width)
    height, across = encoding.schema.image or (side, side)
    if height * across != width or min(height, across) < 3 or encoding.sizes.any():
        raise UsageError(
            f"--features gradient needs images, or a square number of numeric columns, not {width:,} columns"
        )
    return Strokes(int(height), int(across))


def _shares_a_unit(ranges: Array, usual: Array) -> bool:
    middle, ratio = np.sort(ranges)[(len(ranges) - 1) // 2], constants.SHARED_UNIT_RATIO
    has_long_tails = np.mean((usual > 0) & (ranges / constants.LONG_TAIL > usual)) >= 0.5
    return bool(ranges.max() <= ratio * middle and np.quantile(ranges, 0.25) > middle / ratio and not has_long_tails)


def _common_unit(deviations: Array, ranges: Array) -> Array:
    """Factors that take standardised columns back to one unit. One far smaller than the rest must not vanish."""
    sizes = ranges / np.median(ranges)
    deviations = deviations / np.where(sizes < constants.SHARED_UNIT_RATIO**-2, sizes, 1)
    return np.asarray(deviations / np.sqrt(np.mean(deviations**2)))


def _to_rank(sample: Array, strays: Array, labels: Array | None) -> Array:
    """Ranks would close the gaps between clusters, so without labels only heavy tails get them."""
    if labels is not None:
        return np.ones(sample.shape[1], bool)
    squares = np.where(strays, 0, sample * sample)
    return np.asarray(np.square(squares).mean(0) > constants.HEAVY_KURTOSIS)


def _automatic(flow: Flow, encoding: Encoding, labels: Array | None, groups: Array | None, mix: bool) -> Flow:
    """Keep a unit that the columns share, else standardise. Labels then favour telling columns, and may mix them."""
    raw, picks = _sample(flow)
    bulk = Bulk.of(raw)
    shift, ranges, drowned = spread_of(flow, bulk)
    sample, numeric = shift.apply(raw), encoding.sizes[shift.kept] == 0
    last: Shift | Rank = shift
    factors = np.where(numeric, 1.0, 2**0.5 / shift.scale)  # A change of category counts as two deviations.
    if numeric.any() and not drowned.any() and _shares_a_unit(ranges[numeric], bulk.usual[shift.kept][numeric]):
        factors[numeric] = _common_unit(1 / shift.scale[numeric], ranges[numeric])
    elif (ranked := numeric & (drowned | _to_rank(sample, bulk.strays(raw)[:, shift.kept], labels))).any():
        rarest = np.bincount(labels).min() / len(labels) if labels is not None and mix else 0.0
        flow, last = flow.then(shift), ranks.rank_transform(sample, ranked, min(1.0, rarest / constants.RARE_CLASS))
        sample = last.apply(sample)
    if labels is not None:
        factors *= geometry.emphasis(sample, labels[picks])
    factors /= np.sqrt(np.mean(factors**2))
    flow = flow.then(last.rescaled(factors))
    if labels is None or not mix:
        return flow
    jury = Jury.of(labels[picks], None if groups is None else groups[picks])
    matrix = whitening(sample[jury.rows] * factors.astype(np.float32), jury)
    return flow if matrix is None else flow.then(Project(matrix))


def _ranked(flow: Flow) -> Flow:
    raw = _sample(flow)[0]
    shift = spread_of(flow, Bulk.of(raw)).shift.unclipped()
    return flow.then(shift, ranks.rank_scores(shift.apply(raw)))


def _in_own_geometry(flow: Flow, spread: Spread) -> tuple[Flow, float]:
    """Only centred, and its magnitude."""
    power = round(math.log2(spread.ranges.max()))
    magnitude = 2.0**power if abs(power) > 20 else 1.0
    return flow.then(replace(spread.shift, scale=np.full(len(spread.ranges), 1 / magnitude))), magnitude


def _images(flow: Flow, labels: Array | None, groups: Array | None) -> tuple[Flow, float]:
    """They keep their geometry, though labels may show that square roots serve better."""
    raw, picks = flow.sample(geometry.ROWS)
    if labels is not None and raw.min() == 0 and 0 < raw.max() < columns.FARTHEST:
        jury, size = Jury.of(labels[picks], None if groups is None else groups[picks]), np.float32(raw.max())
        if jury.prefers(Root().apply(raw[jury.rows]), np.divide(raw[jury.rows], size, dtype=np.float32)):
            flow = flow.then(Root())
    if raw.dtype == np.uint8:
        return _in_own_geometry(flow, plain_spread(flow))
    return _in_own_geometry(flow, spread_of(flow, Bulk.of_images(flow.through(raw))))


def _principal_axes(flow: Flow, wanted: int) -> Project:
    """Features are centred already, so their Gram matrix is their covariance."""
    width = flow.width_after()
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
    flow: Flow, encoding: Encoding, options: PrepareOptions, labels: Array | None, groups: Array | None, mix: bool
) -> tuple[Preprocessing, Array]:
    """The preprocessing for these encoded rows, and their features. Without `mix`, auto keeps columns apart."""
    first, magnitude = [], 1.0
    if options.features == "gradient":
        first = [_strokes(encoding, flow.width)]
        strokes = flow.then(*first).whole()
        flow = Flow(strokes.__getitem__, *strokes.shape)
    flow.check_room(min(flow.width, options.pca or flow.width))
    if options.scale == "rank":
        flow = _ranked(flow)
    elif options.scale == "standard":
        flow = flow.then(plain_spread(flow).shift)
    elif options.scale == "none" or first:
        flow, magnitude = _in_own_geometry(flow, plain_spread(flow))
    elif encoding.schema.image:
        flow, magnitude = _images(flow, labels, groups)
    else:
        flow = _automatic(flow, encoding, labels, groups, mix and not options.pca)
    if options.pca:
        flow = flow.then(_principal_axes(flow, options.pca))
    return Preprocessing(encoding, (*first, *flow.steps), magnitude), flow.whole()
