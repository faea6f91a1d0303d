"""Reads the Bayesian network that an expert may supply as the fuser's starting point."""

from pathlib import Path

import numpy as np

from hazegrid.domain.errors import UserError
from hazegrid.domain.sources import SOURCES, TARGET, Node

FILE_NAMES = ("fuser.bif", "fuser.xmlbif")
DRAWS = 20_000
MIN_SPREAD = 0.05


def read_experts_network(folder: Path) -> list[Node]:
    """Reads the fuser's starting Bayesian network from a city folder, or returns [] if none.

    The file holds a discrete network, which is converted to a linear Gaussian one with the same
    arcs. Each node's weights come from a regression on its parents, over standardised cases drawn
    from the discrete network. The file must list each node's states from low to high.
    """
    paths = sorted(path for path in folder.iterdir() if path.name.lower() in FILE_NAMES)
    if not paths:
        return []
    if len(paths) > 1:
        raise UserError(f"{folder} has both {paths[0].name} and {paths[1].name}")
    from hazegrid.fusion.interchange import read_network  # pgmpy is slow to import

    try:
        network = read_network(paths[0])
    except ValueError as error:
        raise UserError(str(error)) from None
    names = [name.lower() for name in network.names]
    if TARGET not in names or len({*names} & {TARGET, *SOURCES}) < len(names):
        raise UserError(
            f"{paths[0]} has {', '.join(names)[:200]}; it needs {TARGET}, "
            f"and may have {', '.join(SOURCES)}"
        )
    draws = network.typical_cases(DRAWS)
    draws = (draws - draws.mean(axis=1)[:, None]) / np.maximum(draws.std(axis=1), 1e-9)[:, None]
    nodes = []
    for name, values, parents in zip(names, draws, map(list, network.graph), strict=True):
        weights = np.linalg.lstsq(draws[parents].T, values, rcond=None)[0]
        spread = max((values - weights @ draws[parents]).std(), MIN_SPREAD)
        by_parent = {names[parent]: w for parent, w in zip(parents, weights.round(3), strict=True)}
        nodes.append(Node(name=name, spread=round(spread, 3), weights=by_parent))
    return nodes
