"""How fast PS-Sim writes 100 days, and how that grows.

The peer is Python's csv module, merely writing the smallest trace's rows again.
"""

import csv
import io
import os
from datetime import date
from pathlib import Path

from benchmarks.clock import timed
from benchmarks.targets import at_most, report
from hazegrid.tools.simulator.reports.parameters import CrowdParameters
from hazegrid.tools.simulator.reports.trace import Trace
from hazegrid.tools.simulator.reports.trace_file import write_trace


def write(participants, file):
    crowd = CrowdParameters()
    list(write_trace(crowd, Trace(crowd, participants, date(2025, 1, 6), 100, 0.1, 0).days(), file))


def main():
    write(1000, sample := io.BytesIO())
    rows = list(csv.reader(sample.getvalue().decode().splitlines()))
    peer, _ = timed(csv.writer(io.StringIO()).writerows, rows)
    with Path(os.devnull).open("wb") as nowhere:
        before = min(timed(write, 1000, nowhere)[0] for _ in range(3))
        yield at_most("1,000 participants", before, 0.2, "s", f"{before / peer:.1f} × the peer")
        for participants in (10_000, 100_000, 1_000_000):
            took, _ = timed(write, participants, nowhere)
            what = f"{participants:,}, over a tenth as many"
            yield at_most(what, took / before, 12, note=f"{took:.2f} s")
            before = took


if __name__ == "__main__":
    report(main())
