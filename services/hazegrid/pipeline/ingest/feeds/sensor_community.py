"""Sensor.Community: volunteers' optical sensors, as quarter-hour means.

Humidity and temperature are posted by another sensor at the same location.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from statistics import fmean, median_low
from typing import Annotated, Any

from pydantic import AfterValidator, AliasPath, BaseModel, Field, FiniteFloat, TypeAdapter

from hazegrid.domain.records import Station
from hazegrid.pipeline.ingest.feeds.allowance import Policy
from hazegrid.pipeline.ingest.feeds.caller import FeedFailed
from hazegrid.pipeline.ingest.feeds.cursor import Cursor, Values
from hazegrid.pipeline.ingest.feeds.feed import Feed, LeftOut, Row, readings, station_row

QUARTER = timedelta(minutes=15)
ARCHIVE_DAYS = 7
ARCHIVE_OVERLAP = timedelta(days=1)  # before the last good poll
UNCALIBRATED = "ppd42ns"  # its P2 is a count of particles
SATURATED = 99.9  # %: the usual DHT22 sticks there out of doors

Stamp = Annotated[datetime, AfterValidator(lambda t: t.replace(tzinfo=t.tzinfo or UTC))]
_rows = TypeAdapter(list[Any]).validate_json


class Sample(BaseModel):
    time: Stamp = Field(alias="timestamp")
    value: float = Field(alias="P2", ge=0, le=5000)  # P1 is PM10


class Humidity(Sample):
    value: float = Field(alias="humidity", gt=1, le=105)  # a failed DHT22 gives 1


class Temperature(Sample):
    value: float = Field(alias="temperature", ge=-90, le=85)


PROBES: dict[str, type[Sample]] = {"humidity": Humidity, "temperature": Temperature}


class Posted(BaseModel):
    """One sensor's values at one moment."""

    timestamp: Any
    sensor: int = Field(validation_alias=AliasPath("sensor", "id"))
    model: str = Field(validation_alias=AliasPath("sensor", "sensor_type", "name"))
    location: int | None = Field(None, validation_alias=AliasPath("location", "id"))
    lat: FiniteFloat = Field(validation_alias=AliasPath("location", "latitude"))
    lon: FiniteFloat = Field(validation_alias=AliasPath("location", "longitude"))
    indoor: bool = Field(False, validation_alias=AliasPath("location", "indoor"))
    values: list[dict[str, Any]] = Field(alias="sensordatavalues")

    @property
    def fields(self) -> dict[str, Any]:
        """As a row of the archive has them."""
        named = {str(each.get("value_type")): each.get("value") for each in self.values}
        return named | {"timestamp": self.timestamp}

    @property
    def site(self) -> Station:
        return Station(
            station_id=f"sensor-community-{self.sensor}",
            name=f"{self.model[:40]} {self.sensor}",
            kind="low-cost",
            lat=self.lat,
            lon=self.lon,
        )


# By station: its own posts, and those of every sensor at its location.
Sensors = dict[str, tuple[Station, list[Posted], list[Posted]]]


class SensorCommunity(Feed):
    name = "sensor-community"
    policy = Policy({60: 300})  # it states none
    period = timedelta(minutes=4)  # a reply covers five
    backfill_seconds = 180

    def fetch(self, cursor: Cursor, since: datetime, now: datetime) -> Iterator[list[Row]]:
        yield self._latest(cursor, self._sensors(now), since, now)

    def backfill(self, cursor: Cursor, since: datetime, now: datetime) -> Iterator[list[Row]]:
        """The archive has a file for each sensor and UTC day, from the next morning."""
        sensors = self._sensors(now)
        yield self._latest(cursor, sensors, since, now)
        since = max(since, cursor.succeeded - ARCHIVE_OVERLAP) if cursor.succeeded else since
        for days in range(1, min((now.date() - since.date()).days, ARCHIVE_DAYS) + 1):
            for station_id, (_, posts, _) in sensors.items():
                samples = self._archived(posts[0], now.date() - timedelta(days))
                yield readings(station_id, _quarter_means(samples, since, now), now)

    def _sensors(self, now: datetime) -> Sensors:
        """The last five minutes."""
        west, south, east, north = self.region.bbox
        box = ",".join(f"{degrees:.5f}" for degrees in (south, west, north, east))
        rows = self.caller.get(f"{self.access.url}/airrohr/v1/filter/box={box}", _rows)
        posts = self.sound(Posted, rows)
        sites, located = defaultdict(list), defaultdict[int | None, list[Posted]](list)
        with_pm25 = {each.location for each in posts if "P2" in each.fields} - {None}
        for each in posts:
            if reason := self._fault_of(each, each.location in with_pm25):
                self.leave_out(reason)
                continue
            if "P2" in each.fields:
                sites[each.site.station_id].append(each)
            if each.location is not None:
                located[each.location].append(each)
        if not sites:
            raise self.nothing("it lists no outdoor PM2.5 sensor in the box")
        taken = self.admit([own[0].site for own in sites.values()], now)
        return {
            station.station_id: (station, sites[site], located.get(sites[site][0].location, []))
            for site, station in taken.items()
        }

    def _fault_of(self, posted: Posted, is_beside_pm25: bool) -> LeftOut | None:
        if posted.indoor:
            return "indoor"
        if self.region.cells.at(posted.lat, posted.lon) is None:
            return "outside"
        if posted.model.lower() == UNCALIBRATED:
            return "uncalibrated"
        is_probe = is_beside_pm25 and PROBES.keys() & posted.fields.keys()
        return None if "P2" in posted.fields or is_probe else "no-pm25"

    def _latest(
        self, cursor: Cursor, sensors: Sensors, since: datetime, now: datetime
    ) -> list[Row]:
        """A quarter is sent once it is over, and again if a late sample changes it."""
        rows: list[Row] = []
        times: list[str] = []
        for station_id, (station, own, beside) in sensors.items():
            rows.append(station_row(station))
            samples = self._samples([each.fields for each in own])
            cursor.samples.setdefault(station_id, {}).update(samples)
            times += samples
            for field, values in self._probed(beside).items():
                cursor.samples.setdefault(f"{station_id} {field}", {}).update(values)
        means = {source: _quarter_means(s, since, now) for source, s in cursor.samples.items()}
        for source in (each for each in means if each.rpartition(" ")[2] not in PROBES):
            for row in readings(source, cursor.changed(source, means[source]), now):
                probed = {f: means.get(f"{source} {f}", {}).get(row[1]["time"]) for f in PROBES}
                row[1].update({field: mean for field, mean in probed.items() if mean is not None})
                rows.append(row)
            cursor.sent[source] = means[source]
        # By the service's clock, so that a wrong one here neither loses samples nor hoards them.
        present = datetime.fromisoformat(median_low(times)) if times else now
        oldest = (_quarter_of(present) - 2 * QUARTER).isoformat()
        for source, samples in list(cursor.samples.items()):
            cursor.samples[source] = {t: v for t, v in samples.items() if t >= oldest}
            if not cursor.samples[source]:
                del cursor.samples[source]
                cursor.sent.pop(source, None)
        return rows

    def _probed(self, posts: list[Posted]) -> dict[str, Values]:
        found = {
            field: self._samples([each.fields for each in posts if field in each.fields], model)
            for field, model in PROBES.items()
        }
        humidity = {time: value for time, value in found["humidity"].items() if value < SATURATED}
        self.leave_out("saturated", len(found["humidity"]) - len(humidity))
        return found | {"humidity": humidity}

    def _archived(self, posted: Posted, day: date) -> Values:
        model = re.sub(r"[^\w-]", "", posted.model.lower())
        url = f"{self.access.archive_url}/{day}/{day}_{model}_sensor_{posted.sensor}.csv"
        try:
            return self._samples(self.caller.get(url, _table))
        except FeedFailed as failure:
            if failure.reason not in ("missing", "reply"):
                raise
            return {}

    def _samples(self, rows: list[Any], model: type[Sample] = Sample) -> Values:
        with suppress(FeedFailed):  # one sensor may well send nothing but faults
            return {s.time.astimezone(UTC).isoformat(): s.value for s in self.sound(model, rows)}
        return {}


def _table(body: bytes) -> list[Any]:
    header, *lines = (line.split(";") for line in body.decode(errors="replace").splitlines())
    return [dict(zip(header, line, strict=False)) for line in lines]


def _quarter_of(time: datetime) -> datetime:
    return time.replace(minute=time.minute // 15 * 15, second=0, microsecond=0)


def _quarter_means(samples: Values, since: datetime, now: datetime) -> Values:
    quarters = defaultdict(list)
    for time, value in samples.items():
        quarters[_quarter_of(datetime.fromisoformat(time))].append(value)
    return {
        start.isoformat(): round(fmean(values), 2)
        for start, values in quarters.items()
        if since <= start <= now - QUARTER
    }
