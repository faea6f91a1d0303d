"""Exact posteriors in a discrete network, by variable elimination over many rows at once."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from hazegrid.fusion.columns import MISSING, Array
from hazegrid.fusion.graph import Graph, ancestry, blanket, children

MAX_CELLS = 2**22  # in any product of tables, over all its rows
RESCALE_EVERY = 8  # factors in a product


class Factor(NamedTuple):
    """A function of some nodes' states, with one version of it for each row of the table."""

    nodes: tuple[int, ...]
    values: Array  # [*each node's state, row]; the last axis is 1 long if all rows agree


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
        read = cache(lambda node: column(node)[chosen])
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
    known = cache(lambda node: node != target and bool((read(node) != MISSING).all()))
    if owners is None:
        seen = [n for n in range(len(graph)) if n != target and (read(n) != MISSING).any()]
        # A node with no observation at or below it sums to 1, and can be left out.
        candidates = sorted(ancestry(graph, [target, *seen]))
        reached, before = {target}, set[int]()
        while reached != before:
            before = reached
            owners = [n for n in candidates if n in reached or not reached.isdisjoint(graph[n])]
            reached = {m for n in owners for m in (n, *graph[n]) if not known(m)}
    factors = []
    for owner in owners or ():
        family, table = (*graph[owner], owner), tables[owner]
        free = [axis for axis, node in enumerate(family) if not known(node)]
        fixed = [axis for axis, node in enumerate(family) if known(node)]
        if fixed:
            shape = [table.shape[axis] for axis in fixed]
            cells = np.ravel_multi_index([read(family[axis]) for axis in fixed], shape)
            _check_size(table.size // math.prod(shape), len(cells))
            table = table.transpose(free + fixed)
            values = table.reshape(*table.shape[: len(free)], -1).take(cells, axis=-1)
        else:
            values = table[..., None]
        factors.append(Factor(tuple(family[axis] for axis in free), values))
        if owner != target and not known(owner):
            states = np.arange(tables[owner].shape[-1])[:, None]
            allowed = (read(owner) == states) | (read(owner) == MISSING)
            factors.append(Factor((owner,), allowed.astype(float)))
    return factors


def _eliminate(factors: list[Factor], target: int, rows: int) -> Array:
    """Sums out every node but the target, and returns the normalised result as [state, row]."""
    sizes = {n: size for f in factors for n, size in zip(f.nodes, f.values.shape, strict=False)}
    linked = {n: {m for f in factors if n in f.nodes for m in f.nodes} for n in sizes}
    plan, hidden = [], set(sizes) - {target}
    while hidden:  # the smallest product first
        cells, node = min((math.prod(sizes[m] for m in linked[n]), n) for n in hidden)
        _check_size(cells, rows)
        hidden.remove(node)
        plan.append(node)
        for other in linked[node] - {node}:
            linked[other] = (linked[other] | linked[node]) - {node}
    with np.errstate(invalid="ignore"):
        for node in plan:
            product = _multiply([f for f in factors if node in f.nodes], node)
            factors = [f for f in factors if node not in f.nodes]
            factors.append(Factor(product.nodes[1:], _rescaled(product.values.sum(axis=0))))
        values = _multiply(factors, target).values
        return np.asarray(values / values.sum(axis=0))


def _multiply(factors: list[Factor], first: int) -> Factor:
    """Multiplies factors together. The node `first` gets the product's first axis."""
    nodes = (first, *sorted({node for factor in factors for node in factor.nodes} - {first}))
    product = np.ones(1)
    for count, (own, values) in enumerate(sorted(factors, key=lambda f: f.values.size), 1):
        values = values.transpose([*(own.index(node) for node in nodes if node in own), len(own)])
        product = product * values[tuple(slice(None) if node in own else None for node in nodes)]
        if count % RESCALE_EVERY == 0:
            product = _rescaled(product)
    return Factor(nodes, product)


def _rescaled(values: Array) -> Array:
    """Scales each case's values to a maximum of 1, so that long products do not underflow."""
    return np.asarray(values / values.reshape(-1, values.shape[-1]).max(axis=0))


def _check_size(cells: int, rows: int) -> None:
    if cells * rows > MAX_CELLS:
        raise _TooLarge(
            f"summing out the missing sources needs a table of {cells:,} cells; "
            f"the limit is {MAX_CELLS:,}"
        )
