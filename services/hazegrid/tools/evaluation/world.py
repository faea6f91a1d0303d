"""Simulates a drifting Bayesian network of discrete sensors, for the fusion experiments.

The fusion paper does not publish the network that it used.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hazegrid.fusion import DiscreteNetwork, DiscreteNode

TARGET = "F"
STATES = (0, 1, 2)
DRIFT = 0.02  # each step moves every probability table this share of the way to a random one
SWAP_EVERY = 5  # steps between swaps of a sensor in the target's Markov blanket with one outside it


def random_network(sensors: int, random: np.random.Generator) -> DiscreteNetwork:
    """Returns a random Bayesian network in which the target has two parents and four children.

    Each sensor has up to two other sensors as parents.
    """
    names = [f"S{n + 1}" for n in random.permutation(sensors)]
    early = sensors // 3
    children = random.choice(names[early:], 4, replace=False).tolist()
    parents = {TARGET: random.choice(names[:early], 2, replace=False).tolist()}
    for at, name in enumerate(names):
        others = min(at, int(random.integers(2) if name in children else random.integers(1, 3)))
        parents[name] = [names[n] for n in random.choice(at, others, replace=False)]
        parents[name] += [TARGET] * (name in children)
    return DiscreteNetwork(
        DiscreteNode(name, STATES, _random_table(len(STATES) ** len(given), random), given)
        for name, given in sorted(parents.items())
    )


def drifting(network: DiscreteNetwork, random: np.random.Generator) -> Iterator[DiscreteNetwork]:
    """Yields the network after each step of drift, without end."""
    while True:
        for step in range(1, SWAP_EVERY + 1):
            nodes = [_nudged(node, random) for node in network.nodes]
            if step == SWAP_EVERY:
                inside = network.blanket(TARGET)
                outside = [name for name in network.names if name not in (*inside, TARGET)]
                nodes = _swapped(nodes, str(random.choice(inside)), str(random.choice(outside)))
            yield (network := DiscreteNetwork(nodes))


def _random_table(rows: int, random: np.random.Generator) -> list[list[float]]:
    return list(random.dirichlet([0.5] * len(STATES), rows).tolist())


def _nudged(node: DiscreteNode, random: np.random.Generator) -> DiscreteNode:
    goal = np.array(_random_table(len(node.chances), random))
    return replace(node, chances=((1 - DRIFT) * np.array(node.chances) + DRIFT * goal).tolist())


def _swapped(nodes: list[DiscreteNode], one: str, other: str) -> list[DiscreteNode]:
    new = {one: other, other: one}
    return [
        replace(
            node, name=new.get(node.name, node.name), parents=[new.get(p, p) for p in node.parents]
        )
        for node in nodes
    ]
