"""Writes a trace of simulated reports as CSV."""

from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hazegrid.domain.spreadsheets import escape_formula
from hazegrid.tools.simulator.reports.parameters import DAYS, TIME_BINS, CrowdParameters
from hazegrid.tools.simulator.reports.trace import TraceDay

HEADER = (
    *("EventNo", "Date", "Day", "Time", "ReportNo", "SourceId"),
    *("EventReported", "EventOccurred", "Place"),
)


def write_trace(crowd: CrowdParameters, days: Iterable[TraceDay], file: BinaryIO) -> Iterator[int]:
    """Writes the days in order, and yields the number of reports so far after each day."""
    kinds = [escape_formula(kind) for kind in crowd.types]
    names = [escape_formula(place.name) for place in crowd.places]
    plain = not any(mark in name for name in kinds + names for mark in ',"\r\n')
    options = pyarrow.csv.WriteOptions(
        include_header=False, quoting_style="none" if plain else "needed"
    )
    bins, types, places = map(pa.array, (TIME_BINS, kinds, names))
    file.write(",".join(HEADER).encode() + b"\n")
    written = 0
    for day in days:
        count = len(day.event)
        ids = pc.utf8_lpad(pa.array(day.source).cast(pa.string()), 6, "0")
        columns = [
            day.event,
            pa.repeat(day.date.isoformat(), count),
            pa.repeat(DAYS[day.date.weekday()], count),
            bins.take(day.time_bin),
            np.arange(count) + written + 1,
            pc.binary_join_element_wise("UID", ids, ""),
            types.take(day.reported),
            types.take(day.occurred),
            places.take(day.place),
        ]
        pyarrow.csv.write_csv(pa.table(columns, HEADER), file, options)
        yield (written := written + count)
