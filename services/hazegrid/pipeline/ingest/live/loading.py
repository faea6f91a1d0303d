"""Loads one city: reads its folder, backfills its feeds, and plays it up to the present."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from pathlib import Path

from hazegrid.cityfiles.catalogues import read_catalogues
from hazegrid.cityfiles.city import City
from hazegrid.cityfiles.city_file import read_sections
from hazegrid.cityfiles.districts import read_city_districts
from hazegrid.domain.errors import UserError, some_of
from hazegrid.domain.places import EVERY
from hazegrid.domain.records import Station
from hazegrid.domain.region import HOUR, Region
from hazegrid.pipeline.ingest.client import PipelineClient
from hazegrid.pipeline.ingest.feeds.backfill import Backfill
from hazegrid.pipeline.ingest.live.city import WARM_UP_HOURS, LiveCity
from hazegrid.pipeline.ingest.live.feeds import CityFeeds
from hazegrid.pipeline.ingest.live.files import all_files, record_files
from hazegrid.pipeline.ingest.live.retiring import has_run, unretire
from hazegrid.pipeline.ingest.reporting import read_city, report
from hazegrid.runtime.console import console, echo, run_with_progress
from hazegrid.runtime.lease import Leases
from hazegrid.runtime.settings import Settings
from hazegrid.storage.catalogues import save_catalogues
from hazegrid.storage.districts import save_districts
from hazegrid.storage.regions import find_region, region_key, save_region
from hazegrid.storage.status import find_stations

# A loaded city's region, and the context manager that polls its feeds while it is entered.
LoadedCity = tuple[Region, AbstractContextManager[None]]


class CityLoader:
    """Loads city folders. A lease makes sure that only one replica loads a city at a time."""

    def __init__(self, settings: Settings, client: PipelineClient, leases: Leases) -> None:
        self._settings, self._client, self._store = settings, client, client.store
        self._leases = leases
        # Phones may post to any region that `client` has opened, so a warm-up uses its own client.
        self._warming = PipelineClient(client.bus, client.store)
        # By region: the digest of its last load, and all in it that bears on the map's values.
        self._loaded: dict[str, tuple[bytes, object]] = {}

    def load(self, folder: Path, region: Region) -> LoadedCity | None:
        """Brings a city up to the present. Returns None while another replica is loading it.

        If the folder is unchanged and no feed needs a backfill, nothing is played, so the other
        services need not be running. Nor is anything played after an edit that leaves the map's
        values as they are, such as one of alerts or translations.
        """
        store, key = self._store, region_key(region.name, "loaded")
        feeds, digest = CityFeeds(self._settings, store, folder, region), _digest(folder, region)
        inputs = region.model_dump_json(), read_sections(folder), record_files(folder)
        loaded, before = store.get(key), find_region(store, region.name)
        if loaded != digest or feeds.unpolled() or not before:
            with self._leases.holding(region.name, "loading") as held:
                if not held:
                    return None
                if before and self._loaded.get(region.name) == (loaded, inputs):
                    self._save_settings(folder, region, before)
                else:
                    self._warm_up(folder, region, feeds)
                if before and (before.alerts or region.alerts):
                    self._client.recheck_alerts(region.name)
                store.put(key, digest)
            self._warn_of_unknown_stations(region)
        self._loaded[region.name] = digest, inputs
        stored = find_region(store, region.name)
        assert stored
        return unretire(store, stored), feeds.polling(self._client, self._leases)

    def _warn_of_unknown_stations(self, region: Region) -> None:
        """Only warns, because a feed or a sender may add the stations later."""
        if not (named := {each.station for each in region.alerts if each.station} - {EVERY}):
            return
        known = {each.station_id for each in find_stations(self._store, region.name)}
        if known and (unknown := sorted(named - known)):
            echo(f"{region.name} has alerts on stations that it does not know: {some_of(unknown)}")

    def _save_settings(self, folder: Path, region: Region, stored: Region) -> None:
        districts, catalogues = read_city_districts(folder, region), read_catalogues(folder, region)
        save_districts(self._store, region, districts)
        save_catalogues(self._store, region.name, catalogues)
        # The first warm-up may have found this minute from the readings.
        save_region(
            self._store, region.model_copy(update={"hour_starts_at": stored.hour_starts_at})
        )

    def _warm_up(self, folder: Path, region: Region, feeds: CityFeeds) -> None:
        """Backfills the feeds, and plays their rows and the folder's recent hours."""
        stored = find_region(self._store, region.name)
        if stored and region.hour_starts_at is None:
            region = region.model_copy(update={"hour_starts_at": stored.first_hour.minute})
        city = read_city(folder, region)
        backfill = Backfill(WARM_UP_HOURS * HOUR)
        feeds.selector.include(_stations(city))
        for feed in feeds.unpolled():
            with console.status(f"Asking {feed.name} about {region.name}"):
                failure = backfill.fetch(feed, datetime.now(UTC))
            # A new region is warmed up only once, so a wrong setting must stop its first start.
            if failure and failure.reason == "key" and not stored:
                wanted = f"a key that {feed.name} accepts"
                raise UserError(f"set {feed.key_variable} to {wanted}: {failure}")
            if failure and failure.reason == "table" and not stored:
                raise UserError(f"{feed.name}: {failure}")
        minute = backfill.hour_starts_at
        if city.region.hour_starts_at is None and minute not in (None, region.first_hour.minute):
            city = City(folder, region.model_copy(update={"hour_starts_at": minute}))
        resumed = has_run(self._store, region.name)
        live = LiveCity(self._warming, city, backfill.rows)
        run_with_progress(f"Warming up {region.name}", live.warm_up, live.catch_up(resumed))
        backfill.send_skipped(self._warming, live.region.start_of(live.skipped_hours.stop))
        backfill.commit()
        if city.hours and city.hours.start < live.warm_up.start:
            echo(f"Readings over {WARM_UP_HOURS // 24} days old are for `hazegrid backfill`.")
        if live.skipped_hours:
            echo(
                f"The stored map is past {region.start_of(live.skipped_hours.stop):%F %H:%MZ}. "
                "Rows added for earlier hours are not loaded; `hazegrid backfill` would load them."
            )
        report(city, live.replay)


def _digest(folder: Path, region: Region) -> bytes:
    """Hashes a city's settings and files, to tell whether they changed since the last load."""
    digest = hashlib.sha256(region.model_dump_json().encode())
    for path in all_files(folder):
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest().encode()


def _stations(city: City) -> Iterator[Station]:
    for batch in city.station_batches():
        for row in json.loads(batch).get("stations", []):
            try:
                yield Station.model_validate(row, context=city.region)
            except ValueError:
                continue  # `features` will refuse this row, with the reason
