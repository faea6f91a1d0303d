"""Fusion and structure updates on ALARM, against pyAgrum and pgmpy. Exits 1 on a miss.

    python benchmarks/fusion_speed.py

Every one of the 37 nodes takes a turn as the target; the bars apply to the mean. Cases are
simulated, and times are CPU time.
"""

import gzip
import sys
import tempfile
import time
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pyagrum
from pgmpy.causal_discovery import HillClimbSearch

from hazegrid.fusion import DiscreteNetwork, Learner, Settings
from hazegrid.fusion.interchange import read_network

BATCH, QUERIES, NEW_CASES = 5000, 40, 200
CASES = Settings().memory


def timed(work, *arguments):
    begun = time.process_time()
    result = work(*arguments)
    return time.process_time() - begun, result


def query(engine, target, rows):
    answers = []
    for row in rows:
        engine.setEvidence(row)
        answers.append(engine.posterior(target).toarray())
    return answers


def fusion(table, target):
    """Seconds a row: ours, and those of the faster of two exact engines in pyAgrum."""
    ours, fused = timed(alarm.fuse, table, target)
    rows = [
        {name: c[row] for name, c in table.items() if name != target and c[row] is not None}
        for row in range(QUERIES)
    ]
    theirs = []
    for engine in (pyagrum.LazyPropagation(peer), pyagrum.VariableElimination(peer)):
        engine.setNumberOfThreads(1)
        engine.setTargets({target})
        took, answers = timed(query, engine, target, rows)
        np.testing.assert_allclose(fused.chances[:QUERIES], answers, atol=1e-5)
        theirs.append(took / QUERIES)
    return ours / BATCH, min(theirs)


def update(target):
    """Seconds for the first update, from no arcs, and for the next."""
    learner = Learner(DiscreteNetwork.unconnected(table), target)
    first, _ = timed(learner.learn, {name: c[:CASES] for name, c in table.items()})
    later, _ = timed(learner.learn, {name: c[-NEW_CASES:] for name, c in table.items()})
    assert learner.updates == 2
    return first, later


def report(what, ours, theirs, unit, bar=None):
    ratio = np.mean(theirs) / np.mean(ours)
    print(
        f"{what}: {np.mean(ours):.3g} {unit} against {np.mean(theirs):.3g}, 1/{ratio:.0f} "
        f"({f'limit 1/{bar}' if bar else 'no limit'}); worst target 1/{min(theirs / ours):.0f}"
    )
    return ratio >= (bar or 0)


with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "alarm.bif")
    packed = files("pgmpy") / "utils/example_models/alarm.bif.gz"
    path.write_bytes(gzip.decompress(packed.read_bytes()))
    alarm, peer = read_network(path), pyagrum.loadBN(str(path))

random = np.random.default_rng(0)
table = alarm.sample(BATCH, random)
gappy = {name: np.where(random.random(BATCH) < 0.2, None, c) for name, c in table.items()}
met = []
for what, rows, bar in (("Fusion a row", table, 100), ("With a fifth missing", gappy, None)):
    micros = 1e6 * np.array([fusion(rows, target) for target in alarm.names])
    met.append(report(what, *micros.T, "µs", bar))

search = HillClimbSearch(scoring_method="bic-d", return_type="dag", show_progress=False)
climb, _ = timed(search.fit, pd.DataFrame(table)[:CASES].astype("category"))
update(alarm.names[0])  # pays for importing river
first, later = 1000 * np.array([update(target) for target in alarm.names]).T
met.append(report("An update", later, 1000 * climb, "ms", 10))
met.append(report("The first update, from no arcs", first, 1000 * climb, "ms", 10))
sys.exit(not all(met))
