"""What each kind of query costs, and the queues that admit them."""

from collections.abc import Callable
from typing import TypeVar

from starlette.concurrency import run_in_threadpool

from hazegrid.domain.boxes import Box
from hazegrid.domain.region import Region
from hazegrid.http.queues import WorkQueue
from hazegrid.http.usage import RequestUsage, Usage
from hazegrid.runtime.memory import release_freed

Result = TypeVar("Result")

# With the exports and streams, far fewer than the 40 threads that ingest's routes draw on too.
QUERIES_AT_ONCE, MOST_QUERIES_WAITING = 8, 256
LARGE_BYTES = 10_000_000  # a query that needs more memory is a large one
LARGE_BYTES_AT_ONCE, MOST_LARGE_WAITING = 120_000_000, 64

# Peak memory, as measured.
MAP_BYTES_A_CELL = 500
CELLS_AS_COSTLY_AS_A_BLOCK = 100  # which holds a day of 256 cells, compressed
HISTORY_BYTES_AN_HOUR, HISTORY_BYTES_A_CELL_HOUR = 2000, 0.04  # the second is for files' indexes
ALERT_BYTES, MOST_ALERTS_A_MONTH = 2000, 250  # of one place: a raising and a clearing in six hours
EVENT_BYTES_A_BIN, MOST_EVENT_BYTES = 1_000_000, 40_000_000


def map_bytes(region: Region, box: Box | None = None) -> float:
    """Of one hour's map. However narrow a box is, each of its rows needs a stored block."""
    cells = region.cells.count
    if box:
        rows, columns = box.extent(region.cells)
        cells = min(cells, len(rows) * (len(columns) + CELLS_AS_COSTLY_AS_A_BLOCK))
    return cells * MAP_BYTES_A_CELL


def history_bytes(region: Region, hours: int) -> float:
    return hours * (HISTORY_BYTES_AN_HOUR + region.cells.count * HISTORY_BYTES_A_CELL_HOUR)


def alert_bytes(region: Region) -> float:
    return len(region.alerts) * MOST_ALERTS_A_MONTH * ALERT_BYTES


def event_bytes(bins: int) -> float:
    return min(bins * EVENT_BYTES_A_BIN, MOST_EVENT_BYTES)


class Queries:
    """Every query starts among the small ones. One that proves large then waits among the large."""

    def __init__(self) -> None:
        self._small = WorkQueue("queries", QUERIES_AT_ONCE, MOST_QUERIES_WAITING)
        self._large = WorkQueue("large queries", LARGE_BYTES_AT_ONCE, MOST_LARGE_WAITING)

    async def admit(self, usage: RequestUsage) -> None:
        """A route's dependency."""
        await usage.take_turn(self._small)

    async def admit_for(self, usage: Usage, memory: float) -> None:
        if memory > LARGE_BYTES:
            await usage.take_turn(self._large, memory)
            await run_in_threadpool(release_freed)  # of those before it

    async def run(self, usage: Usage, memory: float, work: Callable[[], Result]) -> Result:
        """For a route that has been admitted, and now knows what its work will cost."""
        await self.admit_for(usage, memory)
        return await run_in_threadpool(work)
