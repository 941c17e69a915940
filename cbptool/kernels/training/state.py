"""What the threads of a training step share: the parameters, and the buffers between phases."""

from typing import NamedTuple

from cbptool.arrays import Array

NO_METRIC, DIAGONAL, FULL = 0, 1, 2

CHUNK = 16
"""Rows whose losses and shares of the metric's gradient are summed together, whichever task has them."""

ROW_LENGTH = 4096.0
"""Of a rounded row. A column of 256 of them is then short enough for the gradient's product too."""

NOTES = TOTAL, REST, WEIGHT, SQUARED, PULL, STEP = range(6)
"""Of a row: its softmax total, the rest of its loss, its weight, ‖x‖² and its gradient, and its rounding's step."""


class Shape(NamedTuple):
    """The sizes and the form of a network in training."""

    columns: int
    depth: int  # Of the lengthened input: columns + 2, or 2 * columns + 2 if elliptical.
    classes: int  # The outputs: 1 for a number.
    metric: int
    sigmoid: bool
    direct: bool  # The hidden weights (a, q, b) are trained, not centres, gains and extents.
    rounded: bool  # The two large products run on 16-bit integers.
    number: bool  # The loss is the squared error, not the cross-entropy.


class Parameters(NamedTuple):
    """Views of one flat array, which is how an optimizer sees parameters and gradients."""

    flat: Array  # (vectors, LANES)
    units: Array  # (panels, depth + classes, LANES): c, log scales if elliptical, log g, φ, v
    shared: Array  # The biases, then log m² or the rows of L; each row is `width` long.


class Buffers(NamedTuple):
    """Results that one phase leaves for the next."""

    hidden: Array  # (panels, depth, LANES): the weights (a, q, b)
    pairs: Array  # (panels, columns / 2 + 1, LANES): a, rounded, and last its steps
    outputs: Array  # (class panels, padded units, LANES): v, transposed
    metric: Array  # m² as one row, or M = LᵀL
    inputs: Array  # (batch, depth and more)
    shorts: Array  # (batch, columns and more): the inputs, rounded
    mapped: Array  # (batch, padded columns): Mx, for a full metric
    active: Array  # (batch, padded units)
    deltas: Array  # (panels, batch, LANES): the gradient of the stimuli
    errors: Array  # (batch, padded classes): the gradient of the outputs
    across: Array  # (panels, batch, LANES): the inputs and the errors again, to be read by column
    places: Array  # (depth + classes,): where each of those columns starts
    halves: Array  # (2 * panels, depth + classes, LANES): the gradient by halves, or empty
    pulls: Array  # (panels, 2 * columns, LANES)
    notes: Array  # (NOTES, padded batch)
    shares: Array  # (chunks + panels, rows of the metric, padded columns): parts of its gradient
    tallies: Array  # (chunks, 16): the loss and the mistakes so far


class Batches(NamedTuple):
    """A run of batches, and how its rows are disturbed."""

    x: Array
    y: Array  # (rows,) float32: each row's class or number
    weights: Array
    residuals: Array  # (rows,): each visit leaves how far the row's probability or number was from its target
    order: Array  # The rows to visit.
    size: int
    key: int  # Seeds the noise and the dropout.
    noise: float  # The most that is added to a value.
    dropout: float
    targets: Array  # (padded classes,): what label smoothing gives each class
    certainty: float  # What is left for the row's own class.
