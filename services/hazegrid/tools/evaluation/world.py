"""A simulated network of sensors that drifts. The paper does not give its own."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hazegrid.fusion import DiscreteNetwork, DiscreteNode

TARGET = "F"
STATES = (0, 1, 2)
DRIFT = 0.02  # of the way to a new random table, at every step
SWAP_EVERY = 5  # steps, after which a sensor of the blanket trades places with one outside it


def random_network(sensors: int, random: np.random.Generator) -> DiscreteNetwork:
    """The target has two parents and four children; a sensor, up to two sensors as parents."""
    names = [f"S{n + 1}" for n in random.permutation(sensors)]
    early = sensors // 3
    children = random.choice(names[early:], 4, replace=False).tolist()
    parents = {TARGET: random.choice(names[:early], 2, replace=False).tolist()}
    for at, name in enumerate(names):
        others = min(at, int(random.integers(2) if name in children else random.integers(1, 3)))
        parents[name] = [names[n] for n in random.choice(at, others, replace=False)]
        parents[name] += [TARGET] * (name in children)
    return DiscreteNetwork(
        DiscreteNode(name, STATES, _chances(len(STATES) ** len(given), random), given)
        for name, given in sorted(parents.items())
    )


def drifting(network: DiscreteNetwork, random: np.random.Generator) -> Iterator[DiscreteNetwork]:
    """The network at each step after this one, without end."""
    while True:
        for step in range(1, SWAP_EVERY + 1):
            nodes = [_nudged(node, random) for node in network.nodes]
            if step == SWAP_EVERY:
                inside = network.blanket(TARGET)
                outside = [name for name in network.names if name not in (*inside, TARGET)]
                nodes = _swapped(nodes, str(random.choice(inside)), str(random.choice(outside)))
            yield (network := DiscreteNetwork(nodes))


def _chances(rows: int, random: np.random.Generator) -> list[list[float]]:
    return list(random.dirichlet([0.5] * len(STATES), rows).tolist())


def _nudged(node: DiscreteNode, random: np.random.Generator) -> DiscreteNode:
    goal = np.array(_chances(len(node.chances), random))
    return replace(node, chances=((1 - DRIFT) * np.array(node.chances) + DRIFT * goal).tolist())


def _swapped(nodes: list[DiscreteNode], one: str, other: str) -> list[DiscreteNode]:
    new = {one: other, other: one}
    return [
        replace(
            node, name=new.get(node.name, node.name), parents=[new.get(p, p) for p in node.parents]
        )
        for node in nodes
    ]
