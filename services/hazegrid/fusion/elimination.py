"""Exact posteriors in a discrete network, by variable elimination over many rows at once."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from hazegrid.fusion.columns import MISSING, Array
from hazegrid.fusion.graph import Graph, ancestry, blanket, children

MAX_CELLS = 2**22  # in any product of tables, over all its rows
RESCALE_BELOW = 1e-100  # a factor whose values may be this small is rescaled, to avoid underflow


class Factor(NamedTuple):
    """A function of some nodes' states, with one version of it for each row of the table."""

    nodes: dict[int, int]  # each node's number of states, with the nodes in ascending order
    values: Array  # [combination of states, row]; the last axis is 1 long if all rows agree
    floor: float  # no value lies between 0 and this


UNIT = Factor({}, np.ones((1, 1)), 1.0)


class _TooLarge(ValueError):
    """An intermediate table would have more than `MAX_CELLS` cells."""


def posterior(
    graph: Graph, tables: Sequence[Array], target: int, column: Callable[[int], Array], rows: int
) -> Array:
    """Returns the target's posterior as [row, state], with NaN for a row that is impossible.

    `tables` are the nodes' conditional probabilities. `column(node)` returns a node's state in each
    row, or `MISSING`. It is called only as needed: if every row has the target's whole Markov
    blanket, no other source is read.
    """
    column = cache(column)
    whole = np.ones(rows, bool)
    for member in blanket(graph, target):
        whole &= column(member) != MISSING
    chances = np.empty((rows, tables[target].shape[-1]))

    def solve(chosen: Array, owners: list[int] | None) -> None:
        read = cache(lambda node: column(node).take(chosen))
        try:
            factors = _factors(graph, tables, target, read, owners)
            chances[chosen] = _eliminate(factors, target, len(chosen)).T
        except _TooLarge:
            if len(chosen) == 1:
                raise
            for half in np.array_split(chosen, 2):  # each half may also have fewer missing sources
                solve(half, owners)

    if whole.any():
        solve(np.flatnonzero(whole), [target, *children(graph, target)])
    if not whole.all():
        solve(np.flatnonzero(~whole), None)
    return chances


def _factors(
    graph: Graph,
    tables: Sequence[Array],
    target: int,
    read: Callable[[int], Array],
    owners: list[int] | None,
) -> list[Factor]:
    """Returns the probability tables of the nodes in `owners`, as factors given the observations.

    If `owners` is None, every node whose table can affect the target is used.
    """
    known = cache(lambda node: node != target and bool(read(node).min() != MISSING))
    if owners is None:
        seen = [n for n in range(len(graph)) if n != target and read(n).max() != MISSING]
        # A node with no observation at or below it sums to 1, and can be left out.
        candidates = sorted(ancestry(graph, [target, *seen]))
        reached, before = {target}, set[int]()
        while reached != before:
            before = reached
            owners = [n for n in candidates if n in reached or not reached.isdisjoint(graph[n])]
            reached = {m for n in owners for m in (n, *graph[n]) if not known(m)}
    factors, parents = [], {parent for owner in owners or () for parent in graph[owner]}
    for owner in owners or ():
        family, table = (*graph[owner], owner), tables[owner]
        # A leaf needs no summing out: where it is missing, its table sums to 1. That gets a last
        # column, which `MISSING` indexes.
        if is_leaf := owner != target and owner not in parents and not known(owner):
            table = np.concatenate([table, np.ones_like(table[..., :1])], axis=-1)
        given = {node for node in family if known(node) or (is_leaf and node == owner)}
        free = [family.index(node) for node in sorted(family) if node not in given]
        fixed = [axis for axis, node in enumerate(family) if node in given]
        if fixed:
            shape = [table.shape[axis] for axis in fixed]
            cells = np.ravel_multi_index([read(family[axis]) for axis in fixed], shape, "wrap")
            _check_size(table.size // math.prod(shape), len(cells))
            table = table.transpose(free + fixed)
            values = table.reshape(*table.shape[: len(free)], -1).take(cells, axis=-1)
        else:
            values = table.transpose(free).copy()[..., None]
        nodes = {family[axis]: tables[owner].shape[axis] for axis in free}
        factors.append(Factor(nodes, values.reshape(-1, values.shape[-1]), _floor(table)))
        if owner != target and owner not in given:
            states = np.arange(nodes[owner], dtype=np.int8)[:, None]
            allowed = (read(owner) == states) | (read(owner) == MISSING)
            factors.append(Factor({owner: len(states)}, allowed.astype(float), 1.0))
    return factors


def _eliminate(factors: list[Factor], target: int, rows: int) -> Array:
    """Sums out every node but the target, and returns the normalised result as [state, row]."""
    with np.errstate(invalid="ignore"):
        for node in _elimination_order(factors, target, rows):
            *others, last = sorted((f for f in factors if node in f.nodes), key=_cells)
            factors = [f for f in factors if node not in f.nodes]
            factors.append(_multiply(reduce(_multiply, others or [UNIT]), last, summed=node))
        values = reduce(_multiply, factors).values
        return np.asarray(values / values.sum(axis=0))


def _elimination_order(factors: list[Factor], target: int, rows: int) -> list[int]:
    """Orders the nodes but the target, taking next the one whose product of factors is smallest."""
    sizes: dict[int, int] = {}
    linked = defaultdict[int, set[int]](set)
    for factor in factors:
        sizes |= factor.nodes
        for node in factor.nodes:
            linked[node].update(factor.nodes)

    def cells(node: int) -> int:
        return math.prod(map(sizes.__getitem__, linked[node]))

    order, hidden = [], {node: cells(node) for node in sorted(sizes) if node != target}
    while hidden:
        order.append(node := min(hidden, key=hidden.__getitem__))
        _check_size(hidden.pop(node), rows)
        for other in linked[node] & hidden.keys():
            linked[other] = (linked[other] | linked[node]) - {node}
            hidden[other] = cells(other)
    return order


def _cells(factor: Factor) -> int:
    return len(factor.values)


def _multiply(a: Factor, b: Factor, summed: int | None = None) -> Factor:
    """Multiplies two factors. A `summed` node is summed out without storing the whole product."""
    from hazegrid.fusion.kernels import sum_product  # late, so Gaussian networks never load numba

    if a.values.shape[1] > b.values.shape[1]:
        a, b = b, a
    nodes = dict(sorted((a.nodes | b.nodes).items()))
    axes = [(size, n in a.nodes, n in b.nodes, n != summed) for n, size in nodes.items()]
    if summed is not None:
        del nodes[summed]
    values = np.empty((math.prod(nodes.values()), b.values.shape[1]))
    sum_product(a.values, b.values, values, np.array(axes, int))
    floor = a.floor * b.floor
    if floor < RESCALE_BELOW:
        values /= values.max(axis=0)
        floor = _floor(values)
    return Factor(nodes, values, floor)


def _floor(values: Array) -> float:
    """Returns the smallest positive value, or 1 if that is smaller."""
    return float(values.min(initial=1, where=values > 0))


def _check_size(cells: int, rows: int) -> None:
    if cells * rows > MAX_CELLS:
        raise _TooLarge(
            f"summing out the missing sources needs a table of {cells:,} cells; "
            f"the limit is {MAX_CELLS:,}"
        )
