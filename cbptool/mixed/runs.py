"""A network's rules as the kernel takes them: runs of rules, each as one tree of splits.

Rules that begin alike follow each other. They share the splits of that beginning, and a condition shares
its split with its opposite, so a run has hardly more splits than rules.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.mixed.scores import RUN
from cbptool.kernels.simd.layout import floats

if TYPE_CHECKING:
    from cbptool.mixed.network import MixedNetwork


class Runs(NamedTuple):
    """As `kernels.mixed.scores.Tables` describes them."""

    starts: Array
    splits: Array
    ramps: Array
    nodes: Array


def _split_numbers(network: "MixedNetwork") -> Array:
    """The same number for a condition and an opposite that follows it; and last -1, for no condition."""
    columns, masks, edges = network.condition_columns, network.condition_masks, network.condition_edges
    ramps = (masks[1:] | masks[:-1] == 0) & (edges[1:, 0] == edges[:-1, 1]) & (edges[1:, 1] == edges[:-1, 0])
    sets = (masks[1:] ^ masks[:-1] == 0xFFFFFFFF) & (masks[1:] != 0) & (masks[:-1] != 0)
    return np.concatenate([[0], np.cumsum(~((columns[1:] == columns[:-1]) & (ramps | sets))), [-1]])


def runs_of(network: "MixedNetwork") -> Runs:
    """A run's splits are in the order of their depth, so that none waits for the one before it."""
    count, depth = network.rules.shape
    rules = np.pad(network.rules, ((0, -count % RUN), (0, 0)), constant_values=-1)
    rules = np.ascontiguousarray(rules.reshape(-1, RUN, depth).transpose(0, 2, 1))  # (runs, depth, RUN)
    numbers, shared = _split_numbers(network)[rules], np.zeros(rules.shape, bool)
    shared[..., 1:] = numbers[..., 1:] == numbers[..., :-1]
    shared[:, 1:, 1:] &= np.logical_and.accumulate(rules[:, :-1, 1:] == rules[:, :-1, :-1], 1)
    new = (rules >= 0) & ~shared
    starts, conditions = np.append(0, new.sum((1, 2)).cumsum()), rules[new]
    own = new.cumsum().reshape(rules.shape) - 1  # The split behind each of a rule's conditions.
    opposite = (rules - conditions[own]) & 1
    nodes = np.pad(2 * (own - starts[:-1, None, None]) + 2 - opposite, ((0, 0), (1, 0), (0, 0)))
    masks, (zero, one) = network.condition_masks[conditions], network.condition_edges[conditions].T.astype(np.float64)
    splits = np.column_stack([nodes[:, :-1][new], 2 * network.condition_columns[conditions] + (masks != 0), masks])
    ends = np.take_along_axis(nodes, (rules >= 0).sum(1, keepdims=True), 1).ravel()[:count]
    ramps = floats(np.column_stack([zero, 1 / (one - zero)]))
    return Runs(starts, splits.astype(np.uint32), ramps, ends.astype(np.uint32))
