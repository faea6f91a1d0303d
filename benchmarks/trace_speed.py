"""How fast PS-Sim writes 100 days, and how that grows. Exits 1 on a miss.

    python benchmarks/trace_speed.py

The peer is Python's csv module, merely writing the smallest trace's rows again.
"""

import csv
import io
import os
import sys
import time
from datetime import date
from pathlib import Path

from hazegrid.simulator.reports.parameters import Crowd
from hazegrid.simulator.reports.trace import Trace
from hazegrid.simulator.reports.trace_file import write_trace


def seconds(participants, file):
    begun, crowd = time.process_time(), Crowd()
    list(write_trace(crowd, Trace(crowd, participants, date(2025, 1, 6), 100, 0.1, 0).days(), file))
    return time.process_time() - begun


seconds(1000, sample := io.BytesIO())
rows, begun = list(csv.reader(sample.getvalue().decode().splitlines())), time.process_time()
csv.writer(io.StringIO()).writerows(rows)
peer = time.process_time() - begun

with Path(os.devnull).open("wb") as nowhere:
    before = min(seconds(1000, nowhere) for _ in range(3))
    print(f"1,000 participants: {before:.3f} s (limit 0.2), {before / peer:.1f} × the peer")
    met = before < 0.2
    for participants in (10_000, 100_000, 1_000_000):
        took = seconds(participants, nowhere)
        print(f"{participants:,}: {took:.2f} s, {took / before:.1f} × a tenth as many (limit 12)")
        met, before = met and took / before <= 12, took
sys.exit(not met)
