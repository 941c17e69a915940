"""The table of quantizers, and how any of them is run over all rows or class by class."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.simd import pool
from cbptool.learning.rows import Rows
from cbptool.progress import advance, hushed
from cbptool.vq import gas, kmer, lloyd, supervised
from cbptool.vq.codebook import Codebook
from cbptool.vq.seeds import Generator, share_out

Place = Callable[[Rows, int, Array | None, int | None, Generator], Array]
"""(rows, how many centres, where to start or None, epochs or None, generator) to centres."""

Refine = Callable[[Rows, Codebook, int | None, Generator], Codebook]


class Method(NamedTuple):
    place: Place
    refine: Refine | None = None  # Goes on from the placed centres, over all rows.
    supervised: bool = False


METHODS = {
    "neural-gas": Method(gas.neural_gas),
    "kmeans": Method(lloyd.kmeans),
    "lbg": Method(lloyd.lbg),
    "lvq1": Method(gas.neural_gas, supervised.lvq1, supervised=True),
    "lvq3": Method(gas.neural_gas, supervised.lvq3, supervised=True),
    "glvq": Method(gas.neural_gas, supervised.glvq, supervised=True),
    "kmer": Method(gas.neural_gas, kmer.kmer),
}


def place_per_class(
    place: Place,
    rows: Rows,
    members: list[Array],
    units: int,
    starts: list[Array] | None,
    epochs: int | None,
    rng: Generator,
) -> list[Array]:
    """The centres of each class. What a class cannot use, for want of distinct rows, goes to the others."""
    masses, room = np.array([rows.weights[m].sum() for m in members]), np.array([len(m) for m in members])
    generators = rng.spawn(len(members))
    placed = [rows.x[:0]] * len(members)
    wanted = share_out(units, masses, room) if starts is None else np.array([len(start) for start in starts])

    def run(label: int) -> None:
        with hushed():
            start = None if starts is None else starts[label]
            placed[label] = place(rows.take(members[label]), int(wanted[label]), start, epochs, generators[label])
        advance("quantizing classes", sum(len(centres) > 0 for centres in placed), len(members))

    while todo := [label for label, centres in enumerate(placed) if len(centres) != wanted[label]]:
        pool.each(run, todo)
        found = np.array([len(centres) for centres in placed])
        room = np.where(found < wanted, found, room)
        wanted = share_out(units, masses, room) if starts is None else found
    return placed
