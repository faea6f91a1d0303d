"""The table that `hazegrid replay --at` writes: each point's first estimate for each hour."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hazegrid.domain.disputes import CAUSE_BY_CODE
from hazegrid.domain.region import Region
from hazegrid.domain.sources import SOURCES
from hazegrid.domain.spreadsheets import escape_formula
from hazegrid.runtime.console import with_progress
from hazegrid.storage.history.first_issues import FirstIssues

CELL_FIELDS = ("pm25", "low", "high", "level", "mean", "measured", "evidence_age_hours", "stale")
HOUR_FIELDS = ("method", "model_version", "validated", "simulated")
# Add columns only at the end, as users' scripts may read them by position.
COLUMNS = (
    *CELL_FIELDS,
    *HOUR_FIELDS,
    *(f"from_{name}" for name in SOURCES),
    *("disputed", "dispute_cause"),
)


def point_rows(
    issues: FirstIssues, region: Region, hours: range, points: dict[str, int]
) -> Iterator[list[Any]]:
    """Yields a header, and then a row for each hour and point. `points` maps ids to cells."""
    yield ["id", "time", *COLUMNS]
    period = region.start_of(hours.start), region.start_of(hours.stop)
    maps = issues.between(*period, np.unique([*points.values()]))
    next_map = next(maps, None)
    for hour in with_progress("Writing", hours, hours):
        start, found = region.start_of(hour), None
        if next_map and next_map.metadata.time == start:
            found, next_map = next_map, next(maps, None)
        for name, cell in points.items():
            # Before the first usable reading there is no estimate, and the row stays blank.
            row: list[Any] = [""] * len(COLUMNS)
            if found and (index := found.index_of(cell)) is not None:
                row = [found.columns[field][index].item() for field in CELL_FIELDS]
                row += [getattr(found.metadata, field) for field in HOUR_FIELDS]
                row += found.columns["sources"][index].tolist()
                cause = CAUSE_BY_CODE[found.columns["dispute"][index]]
                row += [cause is not None, cause or ""]
            values = (str(value).lower() if isinstance(value, bool) else value for value in row)
            yield [escape_formula(name), f"{start:%FT%TZ}", *values]
