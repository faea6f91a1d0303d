"""What the continuous learner costs, and how it follows a source that fails and recovers.

All simulated: a heavy-tailed target, and seven sources of which four are useless. The one that
fails is present in a third of the cases. Settings are the defaults, and times are CPU time.
"""

import numpy as np

from benchmarks.clock import timed
from benchmarks.targets import at_least, at_most, report
from hazegrid.fusion import GaussianNetwork, GaussianNode, Learner

LOST, REGAINED = 0.25, 0.6  # shares of a source's full say
RUNS = 40
USELESS = {"a": 1, "b": 1, "c": 1, "d": 0.3}  # and how often each is present
START = GaussianNetwork(GaussianNode(n, 1) for n in ("truth", "tested", "fair", "rare", *USELESS))


def cases(random, rows, correlation):
    truth = random.standard_t(4, rows) / 2**0.5
    sources = {"tested": (correlation, 1 / 3), "fair": (0.3, 1), "rare": (0.2, 0.1)}
    table = {"truth": truth}
    for name, (r, present) in (sources | {n: (0, p) for n, p in USELESS.items()}).items():
        values = r * truth + (1 - r**2) ** 0.5 * random.normal(size=rows)
        table[name] = np.where(random.random(rows) < present, values, np.nan)
    return table


def run(seed, correlation):
    """The tested source's weight after each phase, as a share of its due; and useless sources."""
    random, learner, shares, useless = np.random.default_rng(seed), Learner(START, "truth"), [], []
    for rows, works in ((3000, 1), (600, 0), (600, 0), (600, 1), (600, 1)):
        for _ in range(rows // 200):
            learner.learn(cases(random, 200, correlation * works))
        shares.append(np.diff(learner.fuse({"tested": [0, 1]}).mean)[0] / correlation)
        useless.append(np.mean([name in learner.blanket for name in USELESS]))
    return [*shares, np.mean(useless)]


def following():
    print(f"Weight as a share of its due: median (runs under a quarter, of {RUNS})")
    phases = ("working", "600 noise", "1,200 noise", "600 back", "1,200 back")
    print("r  ", *(f"{phase:>12}" for phase in phases), " useless in the blanket")
    medians = []
    for correlation in (0.2, 0.3, 0.4, 0.6):
        *shares, useless = np.transpose([run(seed, correlation) for seed in range(RUNS)])
        cells = (f"{np.median(share):7.2f} ({(share < LOST).sum():2})" for share in shares)
        print(correlation, *cells, f" {useless.mean():.1%}")
        medians.append(np.median(shares, axis=1))
    _, _, lost, _, regained = np.transpose(medians)
    yield at_most("The most weight left after 1,200 cases of noise", lost.max(), LOST)
    yield at_least("The least regained after 1,200 more", regained.min(), REGAINED)


def show_costs():
    random, learner = np.random.default_rng(0), Learner(START, "truth")
    learner.learn(cases(random, 3000, 0.4))
    for rows in (5, 150):
        calls = [timed(learner.learn, cases(random, rows, 0.4)) for _ in range(400)]
        quiet, busy = ([1000 * s for s, update in calls if bool(update) == did] for did in (0, 1))
        print(f"learn, {rows} rows: {np.median(quiet):.2f} ms; updating, {np.median(busy):.1f} ms")
    for rows in (10, 2304):
        calls = [timed(learner.fuse, cases(random, rows, 0.4))[0] for _ in range(200)]
        print(f"fuse, {rows:,} rows: {1000 * np.median(calls):.2f} ms")
    print(f"snapshot: {len(learner.snapshot().model_dump_json()) / 1000:.0f} kB")


if __name__ == "__main__":
    show_costs()
    report(following())
