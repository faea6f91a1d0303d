"""Fusion and structure updates on ALARM, against pyAgrum and pgmpy.

Every one of the 37 nodes takes a turn as the target; the bars apply to the mean. Cases are
simulated, and times are CPU time.
"""

import gzip
import tempfile
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pyagrum
from pgmpy.causal_discovery import HillClimbSearch

from benchmarks.clock import timed
from benchmarks.targets import at_least, report
from hazegrid.fusion import DiscreteNetwork, Learner, Settings
from hazegrid.fusion.interchange import read_network

BATCH, QUERIES, NEW_CASES = 5000, 40, 200
CASES = Settings().memory


def query(engine, target, rows):
    answers = []
    for row in rows:
        engine.setEvidence(row)
        answers.append(engine.posterior(target).toarray())
    return answers


def fusion(alarm, peer, table, target):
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


def update(table, target):
    """Seconds for the first update, from no arcs, and for the next."""
    learner = Learner(DiscreteNetwork.unconnected(table), target)
    first, _ = timed(learner.learn, {name: c[:CASES] for name, c in table.items()})
    later, _ = timed(learner.learn, {name: c[-NEW_CASES:] for name, c in table.items()})
    assert learner.updates == 2
    return first, later


def compared(ours, theirs, unit):
    """The ratio of the means, and the rest in words."""
    note = f"{np.mean(ours):.3g} {unit} against {np.mean(theirs):.3g}"
    return np.mean(theirs) / np.mean(ours), f"{note}; the worst target {min(theirs / ours):.0f} ×"


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "alarm.bif")
        packed = files("pgmpy") / "utils/example_models/alarm.bif.gz"
        path.write_bytes(gzip.decompress(packed.read_bytes()))
        alarm, peer = read_network(path), pyagrum.loadBN(str(path))

    def fusing(rows):
        micros = 1e6 * np.array([fusion(alarm, peer, rows, target) for target in alarm.names])
        return compared(*micros.T, "µs a row")

    random = np.random.default_rng(0)
    table = alarm.sample(BATCH, random)
    alarm.fuse(table, "HR")  # pays for loading numba
    ratio, note = fusing(table)
    yield at_least("Fusion's speed, over pyAgrum's", ratio, 100, note=note)
    ratio, note = fusing({n: np.where(random.random(BATCH) < 0.2, None, table[n]) for n in table})
    yield at_least("The same, with a fifth of the values missing", ratio, 200, note=note)

    search = HillClimbSearch(scoring_method="bic-d", return_type="dag", show_progress=False)
    climb, _ = timed(search.fit, pd.DataFrame(table)[:CASES].astype("category"))
    update(table, alarm.names[0])  # pays for importing river
    first, later = 1000 * np.array([update(table, target) for target in alarm.names]).T
    for what, ours in (("An update's speed", later), ("The first update's", first)):
        ratio, note = compared(ours, 1000 * climb, "ms")
        yield at_least(f"{what}, over hill climbing's", ratio, 10, note=note)


if __name__ == "__main__":
    report(main())
