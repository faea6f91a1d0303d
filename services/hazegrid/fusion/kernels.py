"""The inner loop of variable elimination, compiled with numba. It checks no array bounds."""

from hazegrid.compiled import compiled
from hazegrid.formats.arrays import Array


@compiled
def sum_product(a: Array, b: Array, result: Array, axes: Array) -> None:
    """Fills `result` with the product of `a` and `b`, summed over any node that `result` lacks.

    All three are [cell, row], but `a` may have one row that stands for all. `axes` has, for each
    node in order, its number of states and whether `a`, `b` and `result` each have it.
    """
    cells = 1
    for axis in range(len(axes)):
        cells *= axes[axis, 0]
    for cell in range(cells):
        in_a = in_b = out = 0
        span, is_first_term = cells, True
        for axis in range(len(axes)):
            size = axes[axis, 0]
            span //= size
            state = cell // span % size
            in_a = in_a * size + state if axes[axis, 1] else in_a
            in_b = in_b * size + state if axes[axis, 2] else in_b
            out = out * size + state if axes[axis, 3] else out
            is_first_term &= axes[axis, 3] == 1 or state == 0
        shared, is_shared = a[in_a, 0], a.shape[1] == 1
        for row in range(result.shape[1]):
            term = (shared if is_shared else a[in_a, row]) * b[in_b, row]
            result[out, row] = term if is_first_term else result[out, row] + term
