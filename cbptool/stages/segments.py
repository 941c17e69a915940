"""`quantize -k 2-12`: the clearest segments in a range of sizes, as a codebook."""

from dataclasses import replace

import numpy as np

from cbptool.arrays import Array
from cbptool.drift.ordered import LARGEST, Ordered
from cbptool.drift.sample import spread
from cbptool.errors import UsageError, count
from cbptool.features import logs
from cbptool.features.encoding import Encoding
from cbptool.features.preprocessing import Preprocessing
from cbptool.features.values import Values, values_of
from cbptool.kernels.search.nearest import assign
from cbptool.learning.rows import Rows
from cbptool.model.model import Model
from cbptool.options.stages import PrepareOptions, QuantizeOptions
from cbptool.progress import advance, note, warn
from cbptool.stages import preparing
from cbptool.stages.quantize import is_supervised, quantize
from cbptool.tables.dataset import Dataset
from cbptool.tables.schema import LABEL_NAMES
from cbptool.vq.lloyd import lloyd
from cbptool.vq.mixture import Mixture, Partition, dependent, indicators
from cbptool.vq.seeds import Generator

_ROWS, _CELLS = 5000, 1 << 19  # Of the sample in which segments are sought.
_ROUNDS = 4
_TELLING = 0.1  # A column that has this share of its variance between segments gets its full weight.
_FAINTEST = 0.1  # And noise keeps so much of it, so that a far value there still shows in the distance.


def unlabelled(data: Dataset) -> Dataset:
    """A label must be given, or named as one: the last column of a table of customers is a column like any other."""
    named = any(name.lower() in LABEL_NAMES for name in data.table.names)
    if not named and data.options.label is None and data.table.labels is None:
        data = replace(data, options=data.options.changed(no_label=True))
    # Even beside a label, segments are the answer, and `predict` must not ask for `calibrate` first.
    return replace(data, roles=replace(data.schema(needs_labels=False), labelled=False))


def _winsorised(numbers: Array) -> Array:
    """With far values drawn in, each of which would want a segment of its own."""
    low, high = Ordered(numbers).quantiles([0.005, 0.995]).T
    room = np.where(low < high, (high - low) / 2, LARGEST)
    # A column of positive amounts stays so, for the sake of its logarithm.
    return np.clip(
        numbers, np.where((low > 0) & (low < high), np.maximum(low - room, low / 4), low - room), high + room
    )


def _clearest(found: dict[int, Partition]) -> Partition:
    return max(found.values(), key=lambda partition: partition.clarity)


def _search(
    values: Values, weights: Array, sizes: range, rng: Generator, log: bool
) -> tuple[dict[int, Partition], Array]:
    """The best partition of each size, and the units of the logarithms. Each round starts from the last one's best."""
    found, best = dict[int, Partition](), None
    numeric, categorical = np.split(dependent(values.numbers, values.codes), [values.numbers.shape[1]])
    for done in range(_ROUNDS):
        groups = np.zeros(len(weights), np.intp) if best is None else best
        units = np.array([logs.unit_for(column, groups) if log else 0.0 for column in values.numbers.T])
        mixture = Mixture(logs.logged(values.numbers, units)[:, numeric], values.codes[:, categorical], weights)
        earlier, found = [mixture.judged(partition.segments) for partition in found.values()], {}
        tried = [*earlier, *mixture.descent(mixture.points(best if done % 2 else None), sizes, rng)]
        for partition in sorted(tried, key=lambda partition: partition.clarity):
            found[int(partition.segments.max()) + 1] = partition
        best = _clearest(found).segments
        advance("segments", done + 1, _ROUNDS)
    return dict(sorted(found.items())), units


def _means(x: Array, segments: Array) -> Array:
    memberships = indicators(segments, int(segments.max()) + 1)
    return np.asarray(memberships.T @ x / memberships.sum(0)[:, None])


def _weights(x: Array, segments: Array, encoding: Encoding) -> Array:
    """A scale for each feature, under which the nearest prototype is most nearly the likeliest segment."""
    means, shares = _means(x, segments), np.bincount(segments) / len(x)
    total, within = x.var(0, np.float64), (x - means[segments]).var(0, np.float64)
    # Indicators are centred, so the least of each is where it is off. Their scale is the slope of log share on share.
    offsets, log_shares = means - shares @ means, np.log(np.maximum(means - x.min(0), 0.01))
    is_indicator = encoding.sizes == 1
    owners = np.unique(np.where(is_indicator, -1 - encoding.sources, np.arange(len(total))), return_inverse=True)[1]
    total, within, slope = (np.bincount(owners, v)[owners] for v in (total, within, shares @ (offsets * log_shares)))
    between = np.maximum(total - within, 1e-12)
    squares = np.where(is_indicator, np.clip(slope / between, 1, 8), 1 / np.where(total > 0, within + total / 100, 1))
    telling = (between / (total + 1e-12) - len(shares) / len(x)) / _TELLING
    return np.asarray(np.sqrt(squares * np.clip(telling, _FAINTEST**2, 1)))


def _scaled(
    rows: Rows, picks: Array, encoding: Encoding, units: dict[str, float], segments: Array
) -> tuple[Preprocessing, Rows]:
    assert rows.origin
    table = rows.origin.table
    sample = _winsorised(Preprocessing(encoding).flow(table.take(picks))[0].whole())
    preprocessing = logs.with_logs(encoding, sample, units)
    preprocessing = preprocessing.with_map(_weights(preprocessing.scaled(sample), segments, encoding))
    return preprocessing, replace(rows, x=preprocessing.flow(table)[0].whole())


def _centres(rows: Rows, picks: Array, segments: Array) -> Array:
    """The largest segment first. A far row would drag a centre, so it counts as at the edge."""
    sample = _winsorised(rows.x[picks]).astype(np.float32)
    clipped = replace(rows, x=np.clip(rows.x, sample.min(0), sample.max(0)))
    centres = lloyd(clipped, _means(sample, segments), 10)
    return np.asarray(
        centres[np.argsort(-np.bincount(assign(rows.x, centres), rows.weights, len(centres)), kind="stable")]
    )


def _show(summaries: list[dict[str, float]], chosen: int) -> None:
    note("Segments  clarity  smallest")
    for size in summaries:
        note(
            f"{size['k']:>8}  {size['clarity']:>7.3f}  {size['smallest']:>8.1%}"
            + "  <- clearest" * (size["k"] == chosen)
        )


def segment(data: Dataset, options: QuantizeOptions, sizes: range) -> tuple[Model, Rows]:
    if is_supervised(options):
        raise UsageError(f"-k {options.k} finds segments without classes; give one number for a codebook with classes")
    preprocessing, rows = preparing.fitted(unlabelled(data), options, supervised=False)
    assert rows.origin
    encoding, picks = preprocessing.encoding, spread(len(rows), min(_ROWS, max(1000, _CELLS // rows.x.shape[1])))
    own_scale = not options.narrowed(PrepareOptions).non_default() and not encoding.schema.image
    if own_scale:
        values = values_of(encoding, rows.origin.table.take(picks))
    else:
        values = Values([], rows.x[picks].astype(np.float64), [], np.zeros((len(picks), 0), np.int32))
    values = values._replace(numbers=_winsorised(values.numbers))
    found, units = _search(values, rows.weights[picks], sizes, np.random.default_rng(options.seed), own_scale)
    best = _clearest(found)
    if own_scale:
        units_by_name = dict(zip(values.numeric, units.tolist(), strict=True))
        preprocessing, rows = _scaled(rows, picks, encoding, units_by_name, best.segments)
    centres = _centres(rows, picks, best.segments)
    summaries = [
        {"k": size, "clarity": own.clarity, "smallest": float(np.bincount(own.segments).min() / len(picks))}
        for size, own in found.items()
    ]
    _show(summaries, len(centres))
    if len(centres) < sizes[0]:
        warn(f"There are only {count(len(centres), 'distinct row')}, and so as many segments.")
    elif best.clarity <= 0 and len(centres) > 1:
        warn("The rows form no clear segments; these only cut them into parts.")
    return quantize(rows, preprocessing, options, centres, sizes=summaries), rows
