"""Estimates the memory that each query needs, and limits how many queries run at once."""

from collections.abc import Callable
from typing import TypeVar

from starlette.concurrency import run_in_threadpool

from hazegrid.domain.boxes import Box
from hazegrid.domain.districts import District
from hazegrid.domain.places import EVERY
from hazegrid.domain.region import Region
from hazegrid.domain.watches import MAX_DISTRICT_ALERTS
from hazegrid.http.queues import WorkQueue
from hazegrid.http.usage import RequestUsage, Usage
from hazegrid.pipeline.api.export.plan import ExportPlan
from hazegrid.pipeline.api.export.values import CELL_HOURS_AT_ONCE
from hazegrid.runtime.memory import release_freed

Result = TypeVar("Result")

# Together with exports and streams, this stays far below the pool of 40 threads, which ingest's
# routes may share.
QUERIES_AT_ONCE, MAX_QUERIES_WAITING = 8, 256
LARGE_BYTES = 10_000_000  # a query that needs more memory than this counts as large
LARGE_BYTES_AT_ONCE, MAX_LARGE_WAITING = 120_000_000, 64
LONG_CELL_HOURS = 10_000_000  # averaging more than this can take seconds
LONG_AT_ONCE, MAX_LONG_WAITING = 1, 64

# The figures below are measured peaks of memory.
MAP_BYTES_A_CELL = 500
CELLS_AS_COSTLY_AS_A_BLOCK = 100  # reading one stored block takes as much as this many cells
HISTORY_BYTES_AN_HOUR, HISTORY_BYTES_A_CELL_HOUR = 2000, 0.04  # the second is for file headers
AVERAGE_BYTES_A_CELL, AVERAGE_BYTES_A_CELL_HOUR = 300, 70  # the second is for the hours in memory
DISTRICT_BYTES_A_CHARACTER = 4  # of its outline as GeoJSON
READING_BYTES_A_STATION = 11_000  # a day of its readings is decoded at once
LAYER_BYTES_A_CELL, IMAGE_BYTES_A_PIXEL = 320, 8
ALERT_BYTES = 2000
MAX_ALERTS_A_MONTH = 250  # for one place, if it is raised and cleared every six hours
EVENT_BYTES_A_BIN, MAX_EVENT_BYTES = 1_000_000, 40_000_000


def map_bytes(region: Region, box: Box | None = None) -> float:
    """Returns the memory needed to read one hour's map, or the part of it inside a box.

    However narrow the box is, each of its rows needs a whole stored block.
    """
    cells = region.cells.count
    if box:
        rows, columns = box.extent(region.cells)
        cells = min(cells, len(rows) * (len(columns) + CELLS_AS_COSTLY_AS_A_BLOCK))
    return cells * MAP_BYTES_A_CELL


def history_bytes(region: Region, hours: int) -> float:
    return hours * (HISTORY_BYTES_AN_HOUR + region.cells.count * HISTORY_BYTES_A_CELL_HOUR)


def layer_bytes(region: Region) -> float:
    """Returns the memory needed to read one hour's map or forecast, to draw or average it."""
    return region.cells.count * LAYER_BYTES_A_CELL


def image_bytes(pixels: int) -> float:
    return pixels * IMAGE_BYTES_A_PIXEL


def average_bytes(plan: ExportPlan) -> float:
    """Returns the memory needed to average a plan's hours, if none of them is cached."""
    cells, hours = len(plan.cells), len(plan.hours)
    in_memory = min(cells * 24, CELL_HOURS_AT_ONCE) * AVERAGE_BYTES_A_CELL_HOUR
    return in_memory + cells * AVERAGE_BYTES_A_CELL + hours * HISTORY_BYTES_AN_HOUR


def district_bytes(districts: list[District]) -> float:
    return sum(len(each.geometry) for each in districts) * DISTRICT_BYTES_A_CHARACTER


def reading_bytes(stations: int) -> float:
    return stations * READING_BYTES_A_STATION


def alert_bytes(region: Region) -> float:
    for_every = any(EVERY in (each.district, each.station) for each in region.alerts)
    watches = len(region.alerts) + MAX_DISTRICT_ALERTS * for_every
    return watches * MAX_ALERTS_A_MONTH * ALERT_BYTES


def event_bytes(bins: int) -> float:
    return min(bins * EVENT_BYTES_A_BIN, MAX_EVENT_BYTES)


class QueryQueues:
    """The queues that limit how many queries run at once.

    Every query first waits in a queue that limits their number. A query that turns out to be large
    gives up that turn, and waits in a second queue, which limits large queries' total memory.
    Averages that may take long have a third, so that they keep no other query waiting.
    """

    def __init__(self) -> None:
        self._small = WorkQueue("queries", QUERIES_AT_ONCE, MAX_QUERIES_WAITING)
        self._large = WorkQueue("large queries", LARGE_BYTES_AT_ONCE, MAX_LARGE_WAITING)
        self._long = WorkQueue("long averages", LONG_AT_ONCE, MAX_LONG_WAITING)

    async def admit(self, usage: RequestUsage) -> None:
        """Waits until fewer than `QUERIES_AT_ONCE` small queries are running, and takes a turn.

        Routes use this method as a FastAPI dependency.
        """
        await usage.acquire_slot(self._small)

    async def admit_for(self, usage: Usage, memory: float) -> None:
        """Waits for a turn among the large queries, if `memory` bytes is over `LARGE_BYTES`."""
        if memory > LARGE_BYTES:
            await usage.acquire_slot(self._large, memory)
            await run_in_threadpool(release_freed)  # return the memory of earlier queries first

    async def run(self, usage: Usage, memory: float, work: Callable[[], Result]) -> Result:
        """Runs a query's `work` in a thread, and returns its result.

        `memory` is the bytes that the work needs, and a large query first waits until they are
        free. The request must already have passed `admit`.
        """
        await self.admit_for(usage, memory)
        return await run_in_threadpool(work)

    async def run_average(
        self, usage: Usage, plan: ExportPlan, work: Callable[[], Result]
    ) -> Result:
        """Does what `run` does, for work that averages a plan's cells and hours."""
        if len(plan.cells) * len(plan.hours) <= LONG_CELL_HOURS:
            return await self.run(usage, average_bytes(plan), work)
        await usage.acquire_slot(self._long)
        return await run_in_threadpool(work)
