"""Brings one city up to the present, from its folder and its feeds."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from hazegrid.cityfiles.city import City
from hazegrid.domain.errors import UserError
from hazegrid.domain.records import Station
from hazegrid.domain.region import HOUR, Region
from hazegrid.pipeline.ingest.client import PipelineClient
from hazegrid.pipeline.ingest.feeds.backfill import Backfill
from hazegrid.pipeline.ingest.live.city import WARM_UP_HOURS, LiveCity
from hazegrid.pipeline.ingest.live.feeds import CityFeeds
from hazegrid.pipeline.ingest.reporting import read_city, report
from hazegrid.runtime.console import console, run_with_progress, say
from hazegrid.runtime.lease import Leases
from hazegrid.runtime.settings import Settings
from hazegrid.storage.regions import find_region, region_key, save_region
from hazegrid.storage.store import Store


class Loaded(NamedTuple):
    region: Region
    polling: AbstractContextManager[None]


def has_run(store: Store, region: str) -> bool:
    """As a live city."""
    return store.size(region_key(region, "loaded")) is not None


class Loader:
    def __init__(self, settings: Settings, courier: PipelineClient, leases: Leases) -> None:
        self._settings, self._courier, self._store = settings, courier, courier.store
        self._leases = leases
        # Phones are sent to any region that the other has opened, so a warm-up needs its own.
        self._warming = PipelineClient(courier.bus, courier.store)

    def load(self, folder: Path, region: Region) -> Loaded | None:
        """None while another replica is at it. With nothing to play, it needs no other service."""
        store, key = self._store, region_key(region.name, "loaded")
        feeds, digest = CityFeeds(self._settings, store, folder, region), _digest(folder, region)
        if store.get(key) != digest or feeds.unpolled() or not find_region(store, region.name):
            with self._leases.holding(region.name, "loading") as held:
                if not held:
                    return None
                self._warm_up(folder, region, feeds)
                store.put(key, digest)
        stored = find_region(store, region.name)
        assert stored
        if stored.retired:
            save_region(store, stored := stored.model_copy(update={"retired": None}))
        return Loaded(stored, feeds.polling(self._courier, self._leases))

    def _warm_up(self, folder: Path, region: Region, feeds: CityFeeds) -> None:
        stored = find_region(self._store, region.name)
        if stored and region.hour_starts_at is None:
            region = region.model_copy(update={"hour_starts_at": stored.first_hour.minute})
        city = read_city(folder, region)
        backfill = Backfill(WARM_UP_HOURS * HOUR)
        feeds.roster.include(_stations(city))
        for feed in feeds.unpolled():
            with console.status(f"Asking {feed.name} about {region.name}"):
                failure = backfill.fetch(feed, datetime.now(UTC))
            # A first start with a mistyped key would spend the one chance of a warm-up.
            if failure and failure.reason == "key" and not stored:
                variable = f"HAZEGRID_{feed.name.upper().replace('-', '_')}_KEY"
                raise UserError(f"set {variable} to a key that {feed.name} accepts: {failure}")
        minute = backfill.hour_starts_at
        if city.region.hour_starts_at is None and minute not in (None, region.first_hour.minute):
            city = City(folder, region.model_copy(update={"hour_starts_at": minute}))
        resumed = has_run(self._store, region.name)
        live = LiveCity(self._warming, city, backfill.rows)
        run_with_progress(f"Warming up {region.name}", live.warm_up, live.catch_up(resumed))
        backfill.send_passed_over(self._warming, live.region.start_of(live.passed_over.stop))
        backfill.commit()
        if city.hours and city.hours.start < live.warm_up.start:
            say(f"Readings over {WARM_UP_HOURS // 24} days old are for `hazegrid backfill`.")
        if live.passed_over:
            say(
                f"The stored map is past {region.start_of(live.passed_over.stop):%F %H:%MZ}. Rows "
                "added for earlier hours are not loaded; `hazegrid backfill` would load them."
            )
        report(city, live.replay)


def _digest(folder: Path, region: Region) -> bytes:
    digest = hashlib.sha256(region.model_dump_json().encode())
    for path in filter(Path.is_file, sorted(folder.iterdir())):
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest().encode()


def _stations(city: City) -> Iterator[Station]:
    for batch in city.station_batches():
        for row in json.loads(batch).get("stations", []):
            try:
                yield Station.model_validate(row, context=city.region)
            except ValueError:
                continue  # `features` names the fault
