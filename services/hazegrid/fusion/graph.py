"""Directed graphs, each given as a list of every node's parents. Nodes are numbered from 0."""

from collections.abc import Collection, Iterable, Sequence

Graph = Sequence[Collection[int]]


def children(graph: Graph, node: int) -> list[int]:
    return [child for child, parents in enumerate(graph) if node in parents]


def blanket(graph: Graph, node: int) -> set[int]:
    """Returns a node's Markov blanket: its parents, its children and their other parents."""
    return {m for owner in (node, *children(graph, node)) for m in (owner, *graph[owner])} - {node}


def ancestry(graph: Graph, nodes: Iterable[int]) -> set[int]:
    """Returns the given nodes together with all their ancestors."""
    found, newest = set[int](), set(nodes)
    while newest:
        found |= newest
        newest = {parent for node in newest for parent in graph[node]} - found
    return found


def relatives(graph: Graph, node: int) -> set[int]:
    """Returns the other nodes that are connected to this one, ignoring the arcs' directions."""
    both_ways = [set(parents) for parents in graph]
    for child, parents in enumerate(graph):
        for parent in parents:
            both_ways[parent].add(child)
    return ancestry(both_ways, [node]) - {node}
