"""Converts networks to and from pgmpy, and BIF and XMLBIF files. Importing this takes seconds."""

import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from pgmpy.factors.continuous import LinearGaussianCPD
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DiscreteBayesianNetwork, LinearGaussianBayesianNetwork
from pgmpy.readwrite import BIFReader, BIFWriter, XMLBIFReader, XMLBIFWriter

from hazegrid.fusion.discrete import DiscreteNetwork, DiscreteNode
from hazegrid.fusion.gaussian import GaussianNetwork, GaussianNode

MAX_BYTES = 10_000_000
XMLBIF = XMLBIFReader, XMLBIFWriter
FORMATS = {".bif": (BIFReader, BIFWriter), ".xml": XMLBIF, ".xmlbif": XMLBIF}


def read_network(path: Path | str) -> DiscreteNetwork:
    """Reads a BIF or XMLBIF file, choosing the format by its suffix.

    Raises `OSError` if the file cannot be read. Raises `ValueError` for an unknown suffix, a file
    that is too large, or an invalid network.
    """
    reader, _ = _format(path := Path(path))
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_BYTES:,} bytes")
    try:
        text = _bif(path) if reader is BIFReader else _xml(path)
        return _discrete(reader(string=text).get_model())
    except OSError:
        raise
    except Exception as error:  # pgmpy's parsers raise whatever they run into
        raise ValueError(f"{path} is not a usable network: {error}") from error


def write_network(network: DiscreteNetwork, path: Path | str) -> None:
    """Writes a BIF or XMLBIF file, by its suffix. States are written as text."""
    _, writer = _format(path := Path(path))
    if not isinstance(network, DiscreteNetwork):
        raise ValueError("BIF and XMLBIF hold only discrete networks")
    for node in network.nodes:
        for word in map(str, (node.name, *node.states)):
            if not (word.isascii() and word.replace("_", "a").isalnum()):  # pgmpy would alter it
                raise ValueError(f"{word!r} cannot be written: use letters, digits and _")
    path.write_text(str(writer(to_pgmpy(network))), "utf-8")


def to_pgmpy(network: DiscreteNetwork | GaussianNetwork) -> Any:
    """Returns the equivalent pgmpy model. A discrete network's states become text."""
    model: Any
    if isinstance(network, DiscreteNetwork):
        model = DiscreteBayesianNetwork()
        states = {node.name: list(map(str, node.states)) for node in network.nodes}
        tables = [
            TabularCPD(
                *(n.name, len(n.states), np.transpose(n.chances), list(n.parents)),
                evidence_card=[len(states[parent]) for parent in n.parents],
                state_names={name: states[name] for name in (n.name, *n.parents)},
            )
            for n in network.nodes
        ]
    else:
        model = LinearGaussianBayesianNetwork()
        tables = [
            LinearGaussianCPD(n.name, [n.intercept, *n.weights.values()], n.spread, list(n.weights))
            for n in network.nodes
        ]
    model.add_nodes_from(network.names)
    model.add_edges_from(network.arcs)
    model.add_cpds(*tables)
    return model


def from_pgmpy(model: Any) -> DiscreteNetwork | GaussianNetwork:
    """Converts a discrete or linear Gaussian pgmpy model, which needs a table for every node."""
    if not isinstance(model, LinearGaussianBayesianNetwork):
        return _discrete(model)
    nodes = []
    for table in _tables(model):
        intercept, *weights = map(float, table.beta)
        by_parent = dict(zip(table.evidence, weights, strict=True))
        nodes.append(GaussianNode(table.variable, float(table.std), intercept, by_parent))
    return GaussianNetwork(nodes)


def _bif(path: Path) -> str:
    """Reads a BIF file, and adds the line breaks by which pgmpy finds the end of each block."""
    text = path.read_text("utf-8-sig")
    if re.search(r"[{;]\s*default\s", text):
        raise ValueError("a `default` row is not supported; write each row out")
    return re.sub(r"}(?!\s*;)", "\n}\n", text.replace(";", ";\n"))


def _xml(path: Path) -> str:
    """Reads an XMLBIF file without its properties, which are unused and can make pgmpy fail."""
    root = ElementTree.parse(path).getroot()
    for parent in root.findall(".//PROPERTY/.."):
        parent[:] = [child for child in parent if child.tag != "PROPERTY"]
    return ElementTree.tostring(root, encoding="unicode")


def _discrete(model: Any) -> DiscreteNetwork:
    return DiscreteNetwork(
        DiscreteNode(t.variable, t.state_names[t.variable], t.get_values().T, t.variables[1:])
        for t in _tables(model)
    )


def _tables(model: Any) -> list[Any]:
    tables = {table.variable: table for table in model.get_cpds()}
    if lacking := [str(name) for name in model.nodes if name not in tables]:
        raise ValueError(f"no table is given for {', '.join(lacking)}")
    return [tables[name] for name in model.nodes]


def _format(path: Path) -> tuple[Any, Any]:
    if path.suffix.lower() not in FORMATS:
        raise ValueError(f"{path} should end in one of {', '.join(FORMATS)}")
    return FORMATS[path.suffix.lower()]
