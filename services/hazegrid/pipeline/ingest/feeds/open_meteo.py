"""The Open-Meteo feed: hourly modelled weather at a few points across the region."""

import math
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import BaseModel, Field, FiniteFloat, NaiveDatetime, TypeAdapter

from hazegrid.domain.region import HOUR
from hazegrid.pipeline.ingest.feeds.client import FeedFailed
from hazegrid.pipeline.ingest.feeds.cursor import Cursor
from hazegrid.pipeline.ingest.feeds.feed import Feed, Row
from hazegrid.pipeline.ingest.feeds.quota import RatePolicy

SPACING_KM = 25
MAX_POINTS_PER_SIDE = 3
LOOK_BACK = 3 * HOUR  # a new run of the model revises the last hours

# By WMO code. Drizzle, showers and thunder are rain.
CONDITIONS = {
    **dict.fromkeys((0, 1), "sunny"),
    **dict.fromkeys((2, 3), "cloudy"),
    **dict.fromkeys((45, 48), "foggy"),
    **dict.fromkeys((*range(51, 68), 80, 81, 82, 95, 96, 99), "rainy"),
    **dict.fromkeys((*range(71, 78), 85, 86), "snowy"),
}
# For each variable: its field in a weather record, and a converter from each possible unit.
VARIABLES: dict[str, tuple[str, dict[str, Callable[[float], Any]]]] = {
    "temperature_2m": ("temperature", {"°C": float, "°F": lambda f: round((f - 32) / 1.8, 2)}),
    "relative_humidity_2m": ("humidity", {"%": float}),
    "surface_pressure": ("pressure", {"hPa": float}),
    "wind_speed_10m": (
        "wind_speed",
        {
            "m/s": float,
            "km/h": lambda speed: round(speed / 3.6, 2),
            "mp/h": lambda speed: round(speed * 0.44704, 2),
        },
    ),
    "wind_direction_10m": ("wind_direction", {"°": float}),
    "weather_code": ("condition", {"wmo code": lambda code: CONDITIONS.get(int(code))}),
}


class PointWeather(BaseModel):
    """Open-Meteo's reply for one point: a list of hourly values for each variable."""

    utc_offset_seconds: int = Field(gt=-86_400, lt=86_400)
    hourly_units: dict[str, str]
    hourly: dict[str, list[Any]]


class HourlyValue(BaseModel):
    """One variable's value in one hour. The time is in the reply's zone."""

    time: NaiveDatetime
    value: FiniteFloat | None


WeatherReply = list[PointWeather] | PointWeather  # the reply is a list only for several points
_sites = TypeAdapter[WeatherReply](WeatherReply).validate_json


class OpenMeteo(Feed):
    """Fetches hourly weather up to now, at up to 3 × 3 points, in one request a poll."""

    name = "open-meteo"
    policy = RatePolicy({60: 600, 3600: 5000, 86_400: 10_000})
    period = HOUR
    backfill_seconds = 60

    def fetch(self, cursor: Cursor, since: datetime, now: datetime) -> Iterator[list[Row]]:
        since = max(since, cursor.succeeded - LOOK_BACK) if cursor.succeeded else since
        points = self._lattice()
        params = {
            "latitude": ",".join(f"{lat:.4f}" for lat, _ in points),
            "longitude": ",".join(f"{lon:.4f}" for _, lon in points),
            "hourly": ",".join(VARIABLES),
            "timezone": "GMT",  # one offset covers a whole reply, even across a clock change
            "start_date": f"{since:%F}",
            "end_date": f"{now:%F}",
        } | ({"apikey": self.endpoint.key} if self.endpoint.key else {})
        found = self.client.get(
            f"{self.endpoint.url}/v1/forecast", _sites, params, calls=len(points)
        )
        sites = found if isinstance(found, list) else [found]
        if len(sites) != len(points):
            raise FeedFailed("reply", f"it gave {len(sites)} places for {len(points)}")
        # Rows get the requested position. The reply's is the model's nearest, which can change.
        given = [
            (time, {"time": time.isoformat(), "lat": lat, "lon": lon, **measures})
            for (lat, lon), site in zip(points, sites, strict=True)
            for time, measures in self._hours(site).items()
        ]
        # The rest of the day is a forecast.
        rows: list[Row] = [("weather", row) for time, row in given if since <= time <= now]
        self.leave_out("out-of-period", len(given) - len(rows))
        if not rows:
            raise self.empty_failure("it gave no weather for the period")
        yield rows

    def _lattice(self) -> list[tuple[float, float]]:
        """Returns the (lat, lon) of the points to ask about, spaced evenly in the box."""
        west, south, east, north = self.region.bbox

        def middles(low: float, high: float, km: float) -> list[float]:
            parts = min(math.ceil(km / SPACING_KM), MAX_POINTS_PER_SIDE)
            return [round(low + (high - low) * (part + 0.5) / parts, 4) for part in range(parts)]

        width, height = self.region.cells.size_km
        lats, lons = middles(south, north, height), middles(west, east, width)
        return [(lat, lon) for lat in lats for lon in lons]

    def _hours(self, site: PointWeather) -> dict[datetime, dict[str, Any]]:
        """Returns one point's weather fields in Hazegrid's units, by UTC hour."""
        hours: dict[datetime, dict[str, Any]] = {}
        offset, times = timedelta(seconds=site.utc_offset_seconds), site.hourly.get("time", [])
        for variable, (field, units) in VARIABLES.items():
            if not (values := site.hourly.get(variable)):
                continue
            convert = units.get(site.hourly_units.get(variable, ""))
            if not convert or len(values) != len(times):
                self.log_failure(
                    FeedFailed("reply", f"{variable} has an unknown unit or a wrong length")
                )
                self.leave_out("invalid", len(values))
                continue
            rows = [{"time": t, "value": v} for t, v in zip(times, values, strict=True)]
            for each in self.parse_rows(HourlyValue, rows):
                if each.value is None:
                    self.leave_out("no-value")
                elif (measure := convert(each.value)) is None:
                    self.leave_out("invalid")
                else:
                    hours.setdefault(each.time.replace(tzinfo=UTC) - offset, {})[field] = measure
        return hours
