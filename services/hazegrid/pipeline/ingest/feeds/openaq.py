"""The OpenAQ v3 feed: hourly PM2.5 from reference monitors and low-cost sensors."""

import logging
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cached_property
from statistics import fmean, median
from typing import Any

from pydantic import AliasPath, AwareDatetime, BaseModel, Field, FiniteFloat, ValidationError

from hazegrid.domain.records import Reading, Station
from hazegrid.domain.region import EPOCH, HOUR
from hazegrid.pipeline.ingest.feeds.client import FeedFailed
from hazegrid.pipeline.ingest.feeds.cursor import Cursor, Values
from hazegrid.pipeline.ingest.feeds.feed import Feed, LeftOut, Row, readings, station_row
from hazegrid.pipeline.ingest.feeds.quota import RatePolicy
from hazegrid.pipeline.ingest.feeds.selector import CLOSED_AFTER

PAGE_ROWS = 1000
MAX_PAGES = 20
MARGIN_KM = 25  # monitors this far outside the box are taken too
LOW_COST_PERIOD = timedelta(minutes=25)  # every other poll
CALLS_PER_HOUR = 2000
CALLS_PER_POLL = CALLS_PER_HOUR // 4  # beyond which low-cost sensors wait for a later poll
RESERVED_CALLS = 200  # of each hour's, which low-cost sensors leave for all cities' monitors
SITES_PER_YIELD = 50
MAX_FAILURES = 3  # after this many stations fail in a row, the others wait for the next poll
FATAL_REASONS = ("key", "banned", "rate", "slow")
MIN_COMPLETENESS = 0.75  # the share of a sensor's usual samples that an hour needs
MAX_COVERAGE_PER_SAMPLE = 200  # %; above this, a sample is labelled as longer than an hour
LOOK_BACK = 96 * HOUR  # from a station's newest hour; OpenAQ may fill a gap 80 hours late
# Over four days of real records, hourly PM2.5 moves by about 15% of its level from one hour to the
# next, and its running 24-hour mean by 2%.
MIN_HOURLY_STEP, MIN_STEPS = 0.06, 24

logger = logging.getLogger(__name__)


def _at(*path: str, default: Any = ...) -> Any:
    """Declares a field that is read from a nested path in OpenAQ's JSON."""
    return Field(default, validation_alias=AliasPath(*path))


class ResultPage(BaseModel):
    """One page of an OpenAQ listing. Its rows are validated one by one later."""

    results: list[Any]


class LocationSensor(BaseModel):
    """One pollutant's sensor at an OpenAQ location."""

    id: int
    pollutant: str = _at("parameter", "name")


class Location(BaseModel):
    """A site in OpenAQ's `/v3/locations`."""

    id: int
    name: str | None = None
    lat: FiniteFloat = _at("coordinates", "latitude")
    lon: FiniteFloat = _at("coordinates", "longitude")
    mobile: bool = _at("isMobile")
    monitor: bool = _at("isMonitor")
    last: AwareDatetime | None = _at("datetimeLast", "utc", default=None)
    sensors: list[LocationSensor]

    @property
    def pm25_sensors(self) -> list[int]:
        return sorted(each.id for each in self.sensors if each.pollutant == "pm25")

    @property
    def site(self) -> Station:
        return Station(
            station_id=f"openaq-{self.id}",
            name=(self.name or "")[:60],
            kind="reference" if self.monitor else "low-cost",
            lat=self.lat,
            lon=self.lon,
        )


class SensorHour(BaseModel):
    """One sensor's hourly mean, from OpenAQ's `/v3/sensors/{id}/hours`."""

    start: AwareDatetime = _at("period", "datetimeFrom", "utc")  # OpenAQ's usual time is the end
    value: FiniteFloat | None
    unit: str = _at("parameter", "units")
    samples: int = _at("coverage", "observedCount", default=1)
    percent_covered: float = _at("coverage", "percentCoverage", default=100)
    flagged: bool | None = _at("flagInfo", "hasFlags", default=False)

    @property
    def key(self) -> str:
        return self.start.astimezone(UTC).isoformat()

    @property
    def is_labelled_longer(self) -> bool:
        """Whether OpenAQ labels the samples as means over more than an hour.

        OpenAQ's coverage is the number of samples times the period that each is said to average.
        """
        return self.percent_covered > MAX_COVERAGE_PER_SAMPLE * self.samples

    @cached_property
    def pm25(self) -> float | None:
        """The value in µg/m³, or None if it is missing, impossible, or not in a unit of mass."""
        fields = {"station_id": "-", "time": self.start, "pm25": self.value, "unit": self.unit}
        try:
            return Reading.model_validate(fields).pm25
        except ValidationError:
            return None


def truly_hourly(hours: list[SensorHour]) -> set[datetime]:
    """Returns the start times of the values that are hourly means, whatever their label says.

    OpenAQ labels Dutch and UK hourly monitors as 24-hour. True daily means come once a day, or else
    are repeated or running means, which hardly change from one hour to the next.
    """
    values = {each.start: each.pm25 for each in hours if each.pm25 is not None}
    followed = [start for start in values if start + HOUR in values]
    if len(followed) < MIN_STEPS:
        return set()
    step = fmean(abs(values[start + HOUR] - values[start]) for start in followed)
    if step <= MIN_HOURLY_STEP * fmean(abs(values[start]) for start in followed):
        return set()
    return {*followed, *(start + HOUR for start in followed)}


class OpenAQ(Feed):
    """Fetches hourly PM2.5 for the stations in the region, and for reference monitors near it."""

    name = "openaq"
    policy = RatePolicy({60: 60, 3600: CALLS_PER_HOUR}, bans_on=(403,))
    period = timedelta(minutes=15)
    backfill_seconds = 360
    max_low_cost = CALLS_PER_HOUR - RESERVED_CALLS  # each needs a call about every hour

    def fetch(self, cursor: Cursor, since: datetime, now: datetime) -> Iterator[list[Row]]:
        """Fetches each due station's recent hourly means, and yields those that are new or changed.

        Stations report with different delays, so each request starts `LOOK_BACK` before the newest
        hour that has been sent for that station.
        """
        if not self.endpoint.key:
            raise FeedFailed("key", "there is no key")
        rows: list[Row] = []
        failures, answered = [], 0
        for location, station in self._due(cursor, now):
            site = location.site.station_id
            was_failing, cursor.asked[site] = cursor.is_failing(site), now
            sent = cursor.sent.get(site, {})
            try:
                means = self._means(location, sent, _start(sent, since, now), now)
            except FeedFailed as failure:
                failures.append(failure)
                is_last_try = len(failures) == MAX_FAILURES
                is_outage = is_last_try and not (was_failing and answered)
                if is_outage or failure.reason in FATAL_REASONS:
                    yield rows
                    raise
                self.log_failure(failure)
                if is_last_try:
                    break
                continue
            cursor.answered[site] = now
            if changed := cursor.changed(site, means):
                rows += [station_row(station), *readings(station.station_id, changed, now)]
            oldest = _start(sent | means, since, now).isoformat()
            cursor.sent[site] = {t: v for t, v in (sent | means).items() if t >= oldest}
            failures, answered = [], answered + 1
            if answered % SITES_PER_YIELD == 0:
                yield rows
                rows = []
        yield rows
        if failures and not answered:
            raise FeedFailed(failures[-1].reason, "no station answered")
        if not any(cursor.sent.values()):
            raise self.empty_failure("no station has an hour that can be used")

    def _due(self, cursor: Cursor, now: datetime) -> list[tuple[Location, Station]]:
        """Lists the locations to ask now, each with the station that gets its readings.

        Reference monitors come first, and then those that have waited longest. Locations that
        failed last time come last. Low-cost sensors take turns if the quota cannot serve them all.
        """
        locations = {each.site.station_id: each for each in self._locations(now)}
        if not locations:
            raise self.empty_failure("it lists no working PM2.5 station in or near the box")
        taken = self.admit([each.site for each in locations.values()], now)
        cursor.asked = asked = {site: cursor.asked.get(site, EPOCH) for site in taken}
        cursor.answered = {site: cursor.answered.get(site, EPOCH) for site in taken}
        cursor.sent = {site: sent for site, sent in cursor.sent.items() if site in taken}
        order = {s: (cursor.is_failing(s), not locations[s].monitor, asked[s]) for s in taken}
        monitor_calls = sum(len(locations[s].pm25_sensors) for s in taken if locations[s].monitor)
        spare = min(CALLS_PER_POLL - monitor_calls, self.client.calls_left(3600) - RESERVED_CALLS)
        # Turns go by waiting time alone, or a sensor that failed once might never get another.
        due = [site for site in taken if locations[site].monitor]
        for site in sorted(taken, key=asked.__getitem__):
            if not locations[site].monitor and now - asked[site] >= LOW_COST_PERIOD:
                if (spare := spare - len(locations[site].pm25_sensors)) < 0:
                    break
                due.append(site)
        return [(locations[site], taken[site]) for site in sorted(due, key=order.__getitem__)]

    def _locations(self, now: datetime) -> list[Location]:
        """Lists the working, fixed PM2.5 locations in or near the region's box."""
        cells = self.region.cells
        across, up = (MARGIN_KM / km for km in cells.km_per_degree)
        west, east = max(cells.west - across, -180), min(cells.east + across, 180)
        box = f"{west:.4f},{cells.south - up:.4f},{east:.4f},{cells.north + up:.4f}"
        working = []
        for each in self.parse_rows(Location, self._pages("locations", bbox=box)):
            if reason := self._reason_to_skip(each, now):
                self.leave_out(reason)
            else:
                working.append(each)
        return working

    def _reason_to_skip(self, location: Location, now: datetime) -> LeftOut | None:
        if not location.pm25_sensors:
            return "no-pm25"
        if location.mobile:
            return "mobile"
        if not location.last or now - location.last >= CLOSED_AFTER:
            return "closed"
        outside = self.region.cells.km_outside(location.lat, location.lon)
        return "outside" if outside > (MARGIN_KM if location.monitor else 0) else None

    def _means(self, location: Location, sent: Values, since: datetime, now: datetime) -> Values:
        """Returns a location's usable hourly means, by start time.

        If the location has several PM2.5 sensors, an hour's usable value from the highest sensor id
        wins.
        """
        means: Values = {}
        flagged = set()
        period = {"datetime_from": f"{since:%FT%H:%MZ}", "datetime_to": f"{now:%FT%H:%MZ}"}
        for sensor in (sensors := location.pm25_sensors):
            try:
                hours = self.parse_rows(
                    SensorHour, self._pages(f"sensors/{sensor}/hours", **period)
                )
            except FeedFailed as failure:
                if sensor == sensors[-1] or failure.reason in FATAL_REASONS:
                    raise
                self.log_failure(failure)
                continue
            usable = self._usable(hours, since, now)
            self.leave_out("replaced", len(usable.keys() & means.keys()))
            means |= usable
            flagged |= {each.key for each in hours if each.flagged}
        if used := sorted(flagged & sent.keys() - means.keys()):
            logger.warning(
                "%s: OpenAQ has since flagged hours of %s that are in use, from %s to %s; "
                "`hazegrid repair --withdraw` takes them out",
                *(self.region.name, location.site.station_id, used[0], used[-1]),
            )
        return means

    def _usable(self, hours: list[SensorHour], since: datetime, now: datetime) -> Values:
        """Returns one sensor's usable hourly means by start time, and counts why others are not."""
        # Completeness is judged against the sensor's median number of samples an hour, because
        # OpenAQ's own expected count comes from unreliable metadata.
        enough = MIN_COMPLETENESS * median([each.samples for each in hours] or [0])
        hourly = truly_hourly([each for each in hours if not each.flagged])
        means = {}
        for hour in hours:
            if not since <= hour.start <= now - HOUR:
                self.leave_out("out-of-period")
            elif hour.flagged:
                self.leave_out("flagged")
            elif hour.pm25 is None:
                self.leave_out("no-value" if hour.value is None else "invalid")
            elif hour.samples < enough:
                self.leave_out("incomplete")
            elif hour.is_labelled_longer and hour.start not in hourly:
                self.leave_out("not-hourly")
            else:
                means[hour.key] = hour.pm25
        return means

    def _pages(self, path: str, **params: str) -> list[Any]:
        """Fetches every page of a listing, and returns all their rows.

        It stops at the first short page, because `meta.found` may be a number, a text or null.
        """
        rows: list[Any] = []
        for page in range(1, MAX_PAGES + 1):
            found = self.client.get(
                f"{self.endpoint.url}/v3/{path}",
                ResultPage.model_validate_json,
                {**params, "limit": PAGE_ROWS, "page": page},
                {"X-API-Key": self.endpoint.key},
            )
            rows += found.results
            if len(found.results) < PAGE_ROWS:
                return rows
        raise FeedFailed("too-large", f"{path} has over {len(rows):,} rows")


def _start(sent: Values, since: datetime, now: datetime) -> datetime:
    """Returns the time from which to request a station's hourly means, rounded down to the hour.

    It is `LOOK_BACK` before the newest hour in `sent`, but no earlier than `since`. If nothing has
    been sent, it is `since`.
    """
    if sent:
        since = max(since, min(datetime.fromisoformat(max(sent)), now) - LOOK_BACK)
    return since.replace(minute=0, second=0, microsecond=0)
