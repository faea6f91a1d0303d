"""Where `hazegrid readings` and `sensors` read from: a running server, or its data folder."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Protocol

from hazegrid.cli.options import USUAL_DATA
from hazegrid.cli.past.folder import DataFolder
from hazegrid.cli.past.server import NoServer, connected
from hazegrid.domain.past import Listing, ReadingsQuery
from hazegrid.domain.region import Region
from hazegrid.domain.status import StationStatus
from hazegrid.runtime.embedded.runner import IN_USE_FILE
from hazegrid.runtime.settings import Settings
from hazegrid.storage.regions import all_regions
from hazegrid.storage.store import open_store


class Source(Protocol):
    """Each method raises `UserError`."""

    def region(self, name: str | None) -> Region: ...

    def readings(self, region: Region, query: ReadingsQuery) -> Iterator[Listing]: ...

    def stations(self, region: Region) -> list[StationStatus]:
        """In order of rank."""


@contextmanager
def opened(settings: Settings, url: str | None, data: Path | None) -> Iterator[Source]:
    """A running server comes first, since its folder may be a few seconds behind it."""
    address = str(data or settings.store or USUAL_DATA)
    with ExitStack() as stack:
        source: Source | None = None
        if url or not data or (data / IN_USE_FILE).exists():
            try:
                server = stack.enter_context(connected(settings, url, data))
                server.regions()
                source = server
            except NoServer:
                if url or not all_regions(open_store(address)):
                    raise
        yield source or DataFolder(address)
