"""The feeds that a city asks for, with the addresses and keys from the environment."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from hazegrid import metrics
from hazegrid.cityfiles.city_file import read_section
from hazegrid.domain.region import Region
from hazegrid.pipeline.ingest.client import PipelineClient
from hazegrid.pipeline.ingest.feeds.backfill import was_left
from hazegrid.pipeline.ingest.feeds.feed import Access, Feed
from hazegrid.pipeline.ingest.feeds.open_meteo import OpenMeteo
from hazegrid.pipeline.ingest.feeds.openaq import OpenAQ
from hazegrid.pipeline.ingest.feeds.overpass import Overpass
from hazegrid.pipeline.ingest.feeds.poller import Poller
from hazegrid.pipeline.ingest.feeds.roster import Roster
from hazegrid.pipeline.ingest.feeds.sensor_community import SensorCommunity
from hazegrid.runtime.lease import Leases
from hazegrid.runtime.periodic import every
from hazegrid.runtime.settings import Settings
from hazegrid.storage.feeds import drop_feed
from hazegrid.storage.store import Store

DUE_SECONDS = 5  # between looks at whether a poll is due


def _feed_name(field: str) -> str:
    return field.replace("_", "-")


class Chosen(BaseModel):
    """`[feeds]` in city.toml."""

    model_config = ConfigDict(extra="forbid", alias_generator=_feed_name, validate_by_name=True)

    openaq: bool = False
    sensor_community: bool = False
    open_meteo: bool = False
    overpass: bool = False


class CityFeeds:
    def __init__(self, settings: Settings, store: Store, folder: Path, region: Region) -> None:
        chosen = read_section(folder, "feeds", Chosen).model_dump(by_alias=True)
        self.roster, self._over = Roster(store, region), threading.Event()
        self._store, self._region = store, region
        self._off = [name for name, is_on in chosen.items() if not is_on]
        self._feeds = [
            kind(region, access, store, self.roster, self._over)
            for kind, access in _services(settings).items()
            if chosen[kind.name]
        ]

    def unpolled(self) -> list[Feed]:
        return [feed for feed in self._feeds if was_left(feed, datetime.now(UTC))]

    @contextmanager
    def polling(self, courier: PipelineClient, leases: Leases) -> Iterator[None]:
        """Each on a thread of its own, so that a slow one holds up no other."""
        for name in self._off:
            drop_feed(self._store, self._region.name, name)
        with ExitStack() as stack:
            for feed in self._feeds:
                labels = feed.region.name, feed.name
                stack.callback(metrics.FEED_SUCCESS.remove, *labels)
                stack.callback(metrics.FEED_NEWEST.remove, *labels)
                look = partial(_look, Poller(feed, courier, leases))
                stack.enter_context(every(DUE_SECONDS, "polling {1} for {0}".format(*labels), look))
            stack.callback(self._over.set)
            yield


def _look(poller: Poller) -> None:
    poller.look(datetime.now(UTC))


def _services(settings: Settings) -> dict[type[Feed], Access]:
    """In the order of a backfill: references take their places first."""
    return {
        OpenAQ: Access(settings.openaq_url, settings.openaq_key.get_secret_value()),
        SensorCommunity: Access(
            settings.sensor_community_url, archive_url=settings.sensor_community_archive_url
        ),
        OpenMeteo: Access(settings.open_meteo_url, settings.open_meteo_key.get_secret_value()),
        Overpass: Access(settings.overpass_url),
    }
