"""FSM learning (reconstructed): nodes adapt at fixed angles, are added where needed, and removed where useless."""

from dataclasses import replace

import numpy as np

from cbptool.arrays import Array
from cbptool.fsm.network import FsmNetwork
from cbptool.kernels.nodes import nodes
from cbptool.kernels.search import centroids
from cbptool.kernels.search.nearest import RIVAL, SAME, rank
from cbptool.learning import constants
from cbptool.learning.calibration import fit_temperature
from cbptool.learning.growth import spread_out
from cbptool.learning.loops import Loop, State
from cbptool.learning.rows import Rows


def _contest(network: FsmNetwork, rows: Rows) -> tuple[Array, Array, Array]:
    """For each row: the best node of its class, the best of any other, and by how much the first leads."""
    levels, winners = network.scores(rows.x)
    each = np.arange(len(rows))
    own = levels[each, rows.y].copy()
    levels[each, rows.y] = -np.inf
    rival = levels.argmax(1)
    return winners[each, rows.y], winners[each, rival], own.astype(np.float64) - levels[each, rival]


def adapted(network: FsmNetwork, rows: Rows, rate: float, softness: float, narrowest: float) -> tuple[FsmNetwork, int]:
    """One batch. The right winner moves towards a row and widens; the wrong one backs away and narrows.

    Rows count by how close their contest is. Also returns the batch's mistakes.
    """
    right, wrong, lead = _contest(network, rows)
    doubt = 1 / (1 + np.exp(np.clip(lead / softness, -30, 30)))
    pull = rows.weights * doubt * (1 - 0.9 * doubt) * ((right >= 0) & (wrong >= 0))
    pairs, pulls = np.maximum(np.concatenate([right, wrong]), 0), np.concatenate([pull, -pull])
    members, sums = np.tile(np.arange(len(rows)), 2), np.zeros((len(network), rows.x.shape[1] + 1))
    centroids.accumulate(rows.x, members, pairs, pulls, sums)
    squares = nodes.spreads(rows.x, members, pairs, pulls, network.frames)[0] / network.widths**2
    step = rate / (np.bincount(pairs, np.abs(pulls), len(network)) + 1)[:, None]
    centres = network.centres + constants.MOVING_RATE * step * (sums[:, :-1] - sums[:, -1:] * network.centres)
    # A density sinks as it widens, which balances at z² = σ² / 2; a node of fixed height only spreads.
    is_density = network.heights.any()
    widening = np.clip(constants.WIDENING_RATE * step * (2 * squares - is_density * sums[:, -1:]), -0.1, 0.1)
    widening = np.maximum(widening, np.log(narrowest / network.widths))  # A constant column would narrow for ever.
    heights = network.heights + is_density * (constants.MOVING_RATE * (step * sums[:, -1:])[:, 0] - widening.sum(1))
    moved = replace(network, centres=centres, widths=network.widths * np.exp(widening), heights=heights)
    return moved, int((lead < 0).sum())


def grown(network: FsmNetwork, rows: Rows, room: int) -> FsmNetwork:
    """Misclassified rows far from their class's nodes found new ones, sized by the nearest rival centre."""
    right, wrong, lead = _contest(network, rows)
    missed = np.flatnonzero((lead < 0) & (wrong >= 0))
    if not len(missed) or room <= 0:
        return network
    lost = rows.take(missed)
    own, rival = (rank(lost.x, network.centres, 1, (lost.y, network.owners, side))[1][:, 0] for side in (SAME, RIVAL))
    # Start where mistakes are dense: a lone one is more likely noise.
    crowd = rank(lost.x, lost.x, 3, (lost.y, lost.y, SAME))[1][:, -1] / np.maximum(own, 1e-30)
    candidates = np.argsort(np.nan_to_num(crowd), kind="stable")
    chosen = spread_out(
        lost.x,
        candidates[(own[candidates] > 0) & (rival[candidates] > 0)],
        room,
        lambda taken, others, squares: (squares > own[others]) | (lost.y[others] != lost.y[taken]),
    )
    parents = np.where(right >= 0, right, wrong)[missed[chosen]]
    new = network.take(parents)
    shrink = np.clip(np.sqrt(rival[chosen] / np.square(new.widths).sum(1)), 0.7, 1.0)[:, None]
    # It starts as its class's best node did, so with that height it wins its own row and little more.
    new = replace(
        new, centres=lost.x[chosen], widths=new.widths * shrink, owners=lost.y[chosen], masses=np.ones(len(chosen))
    )
    new = replace(new, heights=new.heights - network.heights.any() * (1 + np.log(shrink[:, 0]) * rows.x.shape[1] / 2))
    return network.with_arrays(
        {name: np.concatenate([array, new.arrays()[name]]) for name, array in network.arrays().items()}
    )


def pruned(network: FsmNetwork, rows: Rows) -> FsmNetwork:
    """Without nodes of little mass or mostly wrong wins. Every class keeps its best."""
    right, wrong, lead = _contest(network, rows)
    masses = np.bincount(right[lead >= 0], rows.weights[lead >= 0], len(network))
    faults = np.bincount(wrong[lead < 0], rows.weights[lead < 0], len(network))
    useful = (masses > faults) & (masses > 1.5 * np.median(rows.weights))
    by_mass = np.argsort(-masses, kind="stable")
    useful[by_mass[np.unique(network.owners[by_mass], return_index=True)[1]]] = True
    return replace(network, masses=masses).take(np.flatnonzero(useful))


def learn(start: FsmNetwork, rows: Rows, state: State, epochs: int, ceiling: int, rate: float, seed: int) -> Loop:
    """Nodes are added in the first half of the epochs; the rate falls to zero over all."""
    state.arrays = state.arrays or start.arrays()
    size, narrowest = int(np.clip(len(rows) // 4, 32, 4096)), float(start.widths.min()) / 10
    # Where classes lie well apart, no contest is close. The faint pushes of many rows would drive a rare class out.
    softest = 1.5 * fit_temperature(start, rows.thinned(4096))
    while state.epoch < epochs and state.clock() < 1:
        network, rng = start.with_arrays(state.arrays), np.random.default_rng([seed, state.epoch])
        progress, some = max(state.epoch / epochs, state.hurry()), rows.sample(20_000, rng)
        if progress < 0.5:
            network = grown(network, some, min(ceiling - len(network), max(network.class_count, len(network) // 3)))
        softness = min(float(np.median(np.abs(_contest(network, some)[2]))) / 4 or 1.0, softest)
        order, mistakes = rng.permutation(len(rows)), 0
        # Even a row that is right keeps pushing, so a long run must slow down, or its nodes drift off their rows.
        pace = min(rate * (1 - progress), 3) * min(1, 20 / (state.epoch + 1)) ** 2
        for first in range(0, len(rows), size):
            network, wrong = adapted(network, rows.take(order[first : first + size]), pace, softness, narrowest)
            mistakes += wrong
        if state.epoch % 3 == 2 or state.epoch == epochs - 1:
            network = pruned(network, rows)
        state.arrays = network.arrays()
        state.record(error=mistakes / len(rows), nodes=len(network))
        yield True
