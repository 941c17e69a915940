"""Kohonen's rules of learning vector quantization, one row after another."""

from cbptool.arrays import Array
from cbptool.kernels.simd.jit import kernel
from cbptool.kernels.simd.maths import distance, draw

WINDOW = 0.3
STABILITY = 0.2


@kernel
def kohonen(
    x: Array, labels: Array, rates: Array, shortlist: Array, centres: Array, owners: Array, pairs: bool
) -> None:
    """LVQ1, or with `pairs` LVQ3. Each row's two nearest are chosen again from its shortlist."""
    for row in range(len(x)):
        first = second = shortlist[row, 0]
        near = far = 1e38
        for place in range(shortlist.shape[1]):
            unit = shortlist[row, place]
            squared = distance(x, row, centres, unit)
            if squared < near:
                first, second, near, far = unit, first, squared, near
            elif squared < far:
                second, far = unit, squared
        rate = rates[row]
        one, two = (1 if owners[first] == labels[row] else -1), (1 if owners[second] == labels[row] else -1)
        if not pairs:
            draw(centres, first, x, row, one * rate)
        elif one + two == 2:
            draw(centres, first, x, row, STABILITY * rate)
            draw(centres, second, x, row, STABILITY * rate)
        elif one != two and near > far * ((1 - WINDOW) / (1 + WINDOW)) ** 2:
            draw(centres, first, x, row, one * rate)
            draw(centres, second, x, row, two * rate)
