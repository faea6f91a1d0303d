"""Validates an export request, and works out which cells, hours and columns it covers."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.boxes import Box
from hazegrid.domain.districts import District
from hazegrid.domain.errors import UserError
from hazegrid.domain.region import HOUR, YEARS, Region
from hazegrid.messages.public import ForecastMetadata
from hazegrid.pipeline.api.credits import Credit, attribution
from hazegrid.pipeline.api.export.choices import GRIDS, Format, Per
from hazegrid.storage.history.series import overlap

MAX_BANDS = 50_000  # enough for a year of hours; TIFF allows little more
ESTIMATES = {f"{name}_ug_m3": name for name in ("pm25", "low", "high", "mean")}
MEAN = "mean_ug_m3"
EVIDENCE = ("evidence_age_hours", "stale")


class NoMaps(UserError):
    """No hour of the period that was asked for is stored."""


def require_districts(districts: list[District], region: Region) -> list[District]:
    """Returns a city's own districts. Raises `UserError` if it has none."""
    if not districts:
        raise UserError(f"{region.name} has no districts; name their file in its city.toml")
    return districts


@dataclass(frozen=True)
class ExportPlan:
    """The region, period, places and format of one export.

    Creating a plan raises `UserError` if the options conflict, or select no stored data. `above` is
    a threshold in µg/m³, above which hours and days are counted. If `forecast` is given, the export
    is of that forecast and not of the maps.
    """

    region: Region
    stored: range  # the hours for which the region has maps, or that the forecast has left
    format: Format
    per: Per
    start: str | None = None
    end: str | None = None
    box: Box | None = None
    districts: list[District] | None = None
    above: float | None = None
    credits: Sequence[Credit] = ()
    forecast: ForecastMetadata | None = None

    def __post_init__(self) -> None:
        name = self.region.name
        if self.above is not None and self.forecast:
            raise UserError(
                "above cannot be used with a forecast: its medians are smoother than real air, so "
                "the counts would mislead; /v1/forecast gives the chance of passing a threshold"
            )
        if self.above is not None and not 0 <= self.above < np.inf:
            raise UserError("above must be a concentration in µg/m³, of 0 or more")
        if self.above is not None and self.per == Per.HOUR:
            raise UserError("counting what is above a threshold needs per day, month or period")
        if self.districts and self.box:
            raise UserError("give districts or a bbox, but not both")
        if self.districts and (grid := GRIDS.get(self.format)):
            raise UserError(f"{grid} holds cells; export districts as CSV, Parquet or GeoJSON")
        if self.districts:
            object.__setattr__(self, "districts", [d.within(self.region) for d in self.districts])
            if not len(self.cells):
                raise UserError(f"the districts lie outside the boundary of {name}")
        if not len(self.cells):
            raise UserError(f"the bbox lies outside {name}; its order is west,south,east,north")
        if not self.stored:
            raise NoMaps(f"{name} has no map yet")
        if self.start and self.end and not self._asked:
            raise UserError("end must be at least an hour after start; it is not included")
        if not overlap(self._asked, self.stored):
            first, last = map(self.region.start_of, (self.stored[0], self.stored[-1]))
            held = "a forecast" if self.forecast else "maps"
            raise NoMaps(f"{name} has {held} only from {first:%FT%H:%MZ} to {last:%FT%H:%MZ}")
        if self.format == Format.GEOTIFF and self.bands > MAX_BANDS:
            raise UserError(f"a GeoTIFF may have {MAX_BANDS:,} bands; shorten the period")

    @cached_property
    def cells(self) -> Array:
        """The numbers of all cells that the export reads, in ascending order."""
        if self.districts:
            return np.unique(np.concatenate([each.cells for each in self.districts]))
        return self.box.mapped(self.region) if self.box else self.region.mapped

    @cached_property
    def days(self) -> list[range]:
        """The hours of each local day that overlaps the stored part of the period."""
        months = self.per == Per.MONTH
        return self.days_of(self.hours if months else overlap(self._asked, self.stored))

    def days_of(self, hours: range) -> list[range]:
        """Returns the hours of each local day that overlaps some hours."""
        first, last = self.day_of(hours[0]), self.day_of(hours[-1])
        dates = (first + timedelta(days=number) for number in range((last - first).days + 2))
        return [range(a, b) for a, b in pairwise(map(self._first_hour, dates)) if a < b]

    @cached_property
    def spans(self) -> list[range]:
        """The export's time spans, each of which is the range of hours that one value covers."""
        if self.per == Per.HOUR:
            return [range(hour, hour + 1) for hour in overlap(self._asked, self.stored)]
        if self.per == Per.MONTH:
            hours = overlap(self._asked, self.stored)
            first, last = (
                12 * d.year + d.month - 1 for d in map(self.day_of, (hours[0], hours[-1]))
            )
            dates = (date(month // 12, month % 12 + 1, 1) for month in range(first, last + 2))
            return [range(a, b) for a, b in pairwise(map(self._first_hour, dates))]
        return self.days if self.per == Per.DAY else [self._asked]

    @property
    def hours(self) -> range:
        """The stored hours that must be read."""
        return overlap(range(self.spans[0].start, self.spans[-1].stop), self.stored)

    @property
    def summarises(self) -> bool:
        """Whether values are averaged over time or districts, and not exported as stored."""
        return self.per != Per.HOUR or bool(self.districts)

    @property
    def lists_estimates(self) -> bool:
        """Whether the export is a table of the stored estimates, with all their fields."""
        return not self.summarises and self.format not in GRIDS

    @property
    def measures(self) -> list[str]:
        """The names of the numeric columns that are given for each place and span."""
        if not self.summarises:
            return [*ESTIMATES, "level", *EVIDENCE] if self.forecast else [*ESTIMATES]
        above = [] if self.above is None else ["hours_above", "complete_days", "days_above"]
        return [MEAN, "hours", "completeness", *above]

    @property
    def dispute_measure(self) -> str:
        """The name of the column that flags a disputed estimate, or counts the disputed hours.

        It comes after the other measures, as programs that read exports may rely on their order.
        """
        return "hours_disputed" if self.summarises else "disputed"

    @property
    def bands(self) -> int:
        return len(self.spans) * (len(self.measures) + 1)

    @property
    def about(self) -> dict[str, Any]:
        """The export's metadata, for the formats that can hold it."""
        about = self.region.model_dump(include={"timezone", "cell_km", "simulated"})
        about |= {"region": self.region.name, "pollutant": "PM2.5", "per": self.per.value}
        if self.forecast:
            about |= {"forecast": True} | self.forecast.model_dump(mode="json")
        if self.credits:
            about["credits"] = self.attribution
        return about if self.above is None else about | {"threshold_ug_m3": self.above}

    @property
    def attribution(self) -> str:
        """The data credits, joined into one line."""
        return attribution(self.credits)

    def leads_of(self, span: range) -> range:
        """Returns the leads of the forecast's hours in a time span."""
        assert self.forecast
        hours, origin = overlap(span, self.stored), self.region.hour_of(self.forecast.origin)
        return range(hours.start - origin, hours.stop - origin)

    def day_of(self, hour: int) -> date:
        return self.region.start_of(hour).astimezone(self.region.zone).date()

    def _first_hour(self, day: date) -> int:
        """Returns the number of the first hour that starts on a local day."""
        return -((self.region.first_hour - datetime.combine(day, time(), self.region.zone)) // HOUR)

    def _parse_bound(self, name: str, text: str) -> int:
        """Parses the text of the `start` or `end` option, and returns its hour's number.

        A date with no time means the start of that local day.
        """
        with suppress(ValueError):
            if (day := date.fromisoformat(text)).year in YEARS:
                return self._first_hour(day)
        try:
            return self.region.parse_hour(text)
        except ValueError as error:
            raise UserError(f"{name}: {error}") from None

    @cached_property
    def _asked(self) -> range:
        start = self._parse_bound("start", self.start) if self.start else self.stored.start
        return range(start, self._parse_bound("end", self.end) if self.end else self.stored.stop)
