"""A grown tree as soft rules: their effects by a Newton step on all rows, and the new scores."""

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.mixed.lanes import BLOCK, divide
from cbptool.kernels.mixed.losses import SQUARED, differentiate
from cbptool.kernels.mixed.splits import Growth
from cbptool.kernels.simd.jit import helper, kernel, spliced
from cbptool.kernels.simd.layout import LANES, buffer
from cbptool.kernels.simd.operations import fma, load, prefetch, reduce_sum, splat, store

_AMPLE_ROWS = 150_000
_LONGEST_STEP = 4.0  # In log-odds, before the rate.


def workspace(leaves: int, scores: int) -> tuple[Array, Array, Array]:
    members = buffer(2 * leaves, BLOCK)
    members[0] = 1
    return members, buffer(leaves, scores, 2 * LANES), np.zeros((2 * leaves, 3))


@helper
def _share_out(features: Array, first: int, ahead: int, tree: Array, members: Array) -> None:
    """How far each row of a block belongs to each node. The block that is so far ahead is fetched meanwhile."""
    for split in range(len(tree)):
        node, feature, mask = int(tree[split, 0]), int(tree[split, 1]), int(tree[split, 2])
        zero, slope = np.float32(tree[split, 3]), np.float32(1 / (tree[split, 4] - tree[split, 3]))
        for row in range(0, BLOCK, LANES):
            prefetch(features, (feature, first + ahead + row))
        divide(features, (feature, first), (mask, zero, slope), members, node, split, BLOCK)


@spliced
def _effects(tree: Array, sums: Array, k: int, how: Growth, longest: float, nodes: Array, effects: Array) -> None:
    """Each split is one rule: its effect is what its smaller side's leaf has over its larger side's."""
    for rule in range(len(tree) + 1):
        for part in range(2):
            nodes[2 * rule, part] = reduce_sum(load(sums, (rule, k, part * LANES)))
            store(sums, (rule, k, part * LANES), 0.0)
    for split in range(len(tree)):
        parent = int(tree[split, 0])
        for part in range(2):
            nodes[2 * split + 1, part] = nodes[parent, part] - nodes[2 * split + 2, part]
    for node in range(2 * len(tree) + 1):
        step = nodes[node, 0] / (max(nodes[node, 1], 0.0) + how.ridge)
        nodes[node, 2] = how.rate * min(max(step, -longest), longest)
    for split in range(len(tree) - 1, -1, -1):
        effects[split + 1, k] = nodes[2 * split + 2, 2] - nodes[2 * split + 1, 2]
        nodes[int(tree[split, 0]), 2] = nodes[2 * split + 1, 2]
    effects[0, k] = nodes[0, 2]


@kernel
def add_tree(
    features: Array,
    tree: Array,
    growth: tuple[float, ...],
    loss: int,
    turn: int,
    rows: tuple[Array, ...],
    space: tuple[Array, Array, Array],
    effects: Array,
) -> None:
    """Fit `effects` (1 + splits, scores), of which the first is for all rows, and renew the scores and slopes.

    Of very many rows, a part is enough to fit on; `turn` says which.
    """
    scores, y, weights, slopes = rows
    members, sums, nodes = space
    skip = BLOCK * max(1, len(y) // _AMPLE_ROWS)
    for first in range(turn * BLOCK % skip, len(y), skip):
        _share_out(features, first, skip, tree, members)
        for k in range(len(scores)):
            for rule in range(len(tree) + 1):
                pull, mass = load(sums, (rule, k)), load(sums, (rule, k, LANES))
                for row in range(0, BLOCK, LANES):
                    member = load(members, (2 * rule, row))
                    pull = fma(member, load(slopes, (0, k, first + row)), pull)
                    mass = fma(member, load(slopes, (1, k, first + row)), mass)
                store(sums, (rule, k), pull)
                store(sums, (rule, k, LANES), mass)
    for k in range(len(scores)):
        _effects(tree, sums, k, Growth(*growth), np.inf if loss == SQUARED else _LONGEST_STEP, nodes, effects)
    for first in range(0, len(y), BLOCK):
        _share_out(features, first, BLOCK, tree, members)
        for k in range(len(scores)):
            for row in range(0, BLOCK, 2 * LANES):
                one, other = splat(0.0), splat(0.0)
                for rule in range(len(tree) + 1):
                    effect = effects[np.uint64(rule), np.uint64(k)]
                    one = fma(load(members, (2 * rule, row)), effect, one)
                    other = fma(load(members, (2 * rule, row + LANES)), effect, other)
                store(scores, (k, first + row), load(scores, (k, first + row)) + one)
                store(scores, (k, first + row + LANES), load(scores, (k, first + row + LANES)) + other)
    differentiate(loss, scores, y, weights, slopes, False)
