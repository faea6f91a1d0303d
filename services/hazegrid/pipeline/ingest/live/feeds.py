"""Builds the feeds that a city turns on, with their URLs and keys from the environment."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from hazegrid import metrics
from hazegrid.cityfiles.cameras import read_cameras
from hazegrid.cityfiles.city_file import read_section
from hazegrid.domain.cameras import CameraSettings
from hazegrid.domain.errors import UserError
from hazegrid.domain.region import Region, slug
from hazegrid.pipeline.ingest.client import PipelineClient
from hazegrid.pipeline.ingest.feeds.backfill import needs_backfill
from hazegrid.pipeline.ingest.feeds.camera import CameraFeed
from hazegrid.pipeline.ingest.feeds.feed import Endpoint, Feed
from hazegrid.pipeline.ingest.feeds.open_meteo import OpenMeteo
from hazegrid.pipeline.ingest.feeds.openaq import OpenAQ
from hazegrid.pipeline.ingest.feeds.overpass import Overpass
from hazegrid.pipeline.ingest.feeds.poller import Poller
from hazegrid.pipeline.ingest.feeds.purpleair import PurpleAir
from hazegrid.pipeline.ingest.feeds.selector import StationSelector
from hazegrid.pipeline.ingest.feeds.sensor_community import SensorCommunity
from hazegrid.pipeline.ingest.feeds.table import TableFeed, TableSettings
from hazegrid.runtime.console import echo
from hazegrid.runtime.lease import Leases
from hazegrid.runtime.periodic import every
from hazegrid.runtime.settings import Settings
from hazegrid.storage.feeds import drop_feed, find_feeds
from hazegrid.storage.store import Store

DUE_SECONDS = 5  # between checks of whether a poll is due
MAX_TABLES = 20


def _feed_name(field: str) -> str:
    return field.replace("_", "-")


class FeedSwitches(BaseModel):
    """The `[feeds]` section of city.toml, which turns each feed on or off."""

    model_config = ConfigDict(extra="forbid", alias_generator=_feed_name, validate_by_name=True)

    openaq: bool = False
    sensor_community: bool = False
    open_meteo: bool = False
    overpass: bool = False
    purpleair: bool = False
    tables: list[TableSettings] = Field([], max_length=MAX_TABLES)


class CityFeeds:
    """The feeds that one city has turned on."""

    def __init__(self, settings: Settings, store: Store, folder: Path, region: Region) -> None:
        switches = read_section(folder, "feeds", FeedSwitches)
        self.selector, self._stopping = StationSelector(store, region), threading.Event()
        self._store, self._region = store, region
        shared = store, self.selector, self._stopping
        # Tables come first, as the operator's own stations must not give way to a public feed's.
        self._feeds: list[Feed] = [
            TableFeed(table, url, region, *shared)
            for table, url in _with_secret_urls(switches.tables, settings, folder)
        ]
        self._cameras = [*_with_addresses(read_cameras(folder, region), settings, region)]
        self._feeds += (
            kind(region, endpoint, *shared)
            for kind, endpoint in _endpoints(settings).items()
            if getattr(switches, kind.name.replace("-", "_"))
        )

    def unpolled(self) -> list[Feed]:
        """Returns the feeds that need a backfill, because no replica has polled them recently."""
        return [feed for feed in self._feeds if needs_backfill(feed, datetime.now(UTC))]

    @contextmanager
    def polling(self, client: PipelineClient, leases: Leases) -> Iterator[None]:
        """Polls the feeds until the block ends, on one thread each so that none delays another."""
        shared = self._region, self._store, self.selector, self._stopping
        cameras = (CameraFeed(c, url, client.post_photo, *shared) for c, url in self._cameras)
        feeds = [*self._feeds, *cameras]
        listed = {status.name for status in find_feeds(self._store, self._region.name)}
        for name in listed - {feed.name for feed in feeds}:
            drop_feed(self._store, self._region.name, name)
        with ExitStack() as stack:
            for feed in feeds:
                labels = feed.region.name, feed.name
                stack.callback(metrics.FEED_SUCCESS.remove, *labels)
                stack.callback(metrics.FEED_NEWEST.remove, *labels)
                poll = Poller(feed, client, leases).poll_if_due
                stack.enter_context(every(DUE_SECONDS, "polling {1} for {0}".format(*labels), poll))
            stack.callback(self._stopping.set)
            yield


def _with_secret_urls(
    tables: list[TableSettings], settings: Settings, folder: Path
) -> Iterator[tuple[TableSettings, str]]:
    """Yields each table with its address from the environment, or "" if it has its own."""
    for table in tables:
        where = f"{folder / 'city.toml'}: the table {table.name}"
        if sum(other.name == table.name for other in tables) > 1:
            raise UserError(f"{where} is listed twice")
        if not (table.url or table.name in settings.table_urls):
            raise UserError(f"{where} needs a url, or an entry in HAZEGRID_TABLE_URLS")
        yield table, "" if table.url else str(settings.table_urls[table.name].get_secret_value())


def _with_addresses(
    cameras: dict[str, CameraSettings], settings: Settings, region: Region
) -> Iterator[tuple[CameraSettings, str]]:
    """Yields each camera that has an address. Any other's frames come by file or gateway."""
    pairs = ((slug(key).partition("/"), url) for key, url in settings.camera_urls.items())
    secrets = {name: url for (city, _, name), url in pairs if city == region.name}
    for name in secrets.keys() - cameras.keys():
        echo(f"HAZEGRID_CAMERA_URLS names a camera that {region.name} does not list: {name}")
    for name, camera in cameras.items():
        secret = secrets.get(name)
        if url := camera.url or (secret and secret.get_secret_value()):
            yield camera, str(url)
        else:
            echo(f"The camera {name} of {region.name} has no address, so it is not polled.")


def _endpoints(settings: Settings) -> dict[type[Feed], Endpoint]:
    """Lists every public service, with where to reach it.

    Feeds are backfilled in this order, so reference monitors come before low-cost sensors in a
    region's limited list of stations.
    """
    return {
        OpenAQ: Endpoint(settings.openaq_url, settings.openaq_key.get_secret_value()),
        SensorCommunity: Endpoint(
            settings.sensor_community_url, archive_url=settings.sensor_community_archive_url
        ),
        PurpleAir: Endpoint(settings.purpleair_url, settings.purpleair_key.get_secret_value()),
        OpenMeteo: Endpoint(
            settings.open_meteo_url,
            settings.open_meteo_key.get_secret_value(),
            air_quality_url=settings.air_quality_url,
        ),
        Overpass: Endpoint(settings.overpass_url),
    }
