"""Reads a region's stations and readings from a data folder or a bucket, with no server."""

from collections.abc import Iterator

from hazegrid.domain.errors import Refused, UserError
from hazegrid.domain.past import Listing, ReadingsQuery
from hazegrid.domain.region import Region
from hazegrid.domain.status import StationStatus
from hazegrid.formats.envelope import decoding
from hazegrid.messages.grid import ListReadings
from hazegrid.pipeline.grid.checkpoint import CheckpointFiles
from hazegrid.pipeline.grid.past.requests import readings_page
from hazegrid.pipeline.grid.past.timeline import Timeline
from hazegrid.pipeline.grid.service import Grid
from hazegrid.pipeline.grid.status import station_statuses
from hazegrid.runtime.checkpoint import Checkpoint, checkpoint_key
from hazegrid.storage.damage import reading
from hazegrid.storage.regions import all_regions
from hazegrid.storage.store import Conflict, open_store
from hazegrid.tools.operator.server import choose_region

MAX_ATTEMPTS = 3


class DataFolder:
    """Offers `region`, `stations` and `readings` like `ServerClient`, from a folder or a bucket.

    It reads the grid service's last checkpoint and its archive, and writes nothing.
    """

    def __init__(self, address: str) -> None:
        self._address, self._store = address, open_store(address)
        self._timelines: dict[str, Timeline] = {}

    def region(self, name: str | None) -> Region:
        if not (regions := all_regions(self._store)):
            raise UserError(f"{self._address} holds no region; --data names a server's data folder")
        return choose_region(regions, name, f"{self._address} has")

    def stations(self, region: Region) -> list[StationStatus]:
        """Returns the status of each of a region's stations, in order of priority for a visit."""
        timeline = self._timeline(region)
        return station_statuses(timeline.live, timeline.past.former_stations)

    def readings(self, region: Region, query: ReadingsQuery) -> Iterator[Listing]:
        """Yields the pages of the readings that match a query, oldest first."""
        try:
            request = ListReadings.of(region, query)
        except ValueError as error:
            raise UserError(str(error)) from None
        yield (part := self._listing(region, request))
        while part.next:
            request.start = region.hour_of(part.next)
            yield (part := self._listing(region, request))

    def _listing(self, region: Region, request: ListReadings, attempt: int = 1) -> Listing:
        timeline = self._timeline(region)
        try:
            listing = readings_page(timeline, request)
        except Refused as refused:
            raise UserError(refused.reason.partition(";")[0]) from None
        # A running server may have replaced an archive file since the checkpoint was read.
        if timeline.archive.missing and attempt < MAX_ATTEMPTS:
            self._timelines.clear()
            return self._listing(region, request, attempt + 1)
        return listing

    def _timeline(self, region: Region) -> Timeline:
        if region.name not in self._timelines:
            self._timelines[region.name] = self._load(region)
        return self._timelines[region.name]

    def _load(self, region: Region, attempt: int = 1) -> Timeline:
        if not (saved := Checkpoint(self._store, Grid.name, region.name).state):
            raise UserError(f"{self._address} holds no stations of {region.name} yet")
        try:
            with reading(checkpoint_key(Grid.name, region.name)), decoding("state"):
                state = CheckpointFiles(self._store).load(saved)
        except Conflict:  # a running server has written a newer checkpoint meanwhile
            if attempt == MAX_ATTEMPTS:
                raise
            return self._load(region, attempt + 1)
        return Timeline(self._store, state.live, state.past)
