"""Directed graphs, given as each node's parents. Nodes are numbered from 0."""

from collections.abc import Collection, Iterable, Sequence

Graph = Sequence[Collection[int]]


def children(graph: Graph, node: int) -> list[int]:
    return [child for child, parents in enumerate(graph) if node in parents]


def blanket(graph: Graph, node: int) -> set[int]:
    """Parents, children, and the children's other parents."""
    return {m for owner in (node, *children(graph, node)) for m in (owner, *graph[owner])} - {node}


def ancestry(graph: Graph, nodes: Iterable[int]) -> set[int]:
    """The nodes and all their ancestors."""
    found, newest = set[int](), set(nodes)
    while newest:
        found |= newest
        newest = {parent for node in newest for parent in graph[node]} - found
    return found


def relatives(graph: Graph, node: int) -> set[int]:
    """All that some path joins to the node, whichever way its arcs point."""
    both_ways = [set(parents) for parents in graph]
    for child, parents in enumerate(graph):
        for parent in parents:
            both_ways[parent].add(child)
    return ancestry(both_ways, [node]) - {node}
