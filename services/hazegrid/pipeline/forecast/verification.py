"""Checks each forecast at held-out stations, once the readings of all its hours have come.

The forecast for a station starts from the map's estimate there without that station, as a cell with
no station does. The station still counts in the regional level, as one among many.
"""

from collections.abc import Sequence
from datetime import date
from functools import reduce
from operator import add

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, Packed, from_log
from hazegrid.domain.forecasts import MAX_LEAD, SAMPLE_STEP, ForecastRecord
from hazegrid.domain.region import Region
from hazegrid.domain.scales import scale_named
from hazegrid.forecasting.calibration import ErrorCalibration
from hazegrid.forecasting.places import LEADS, PlaceForecasts, Places, RegionalForecast
from hazegrid.forecasting.scores import ForecastScores, observed_peaks
from hazegrid.messages.forecast import HeldOutReadings
from hazegrid.messages.public import LATE_HOURS
from hazegrid.pipeline.forecast.departures import (
    SAMPLES,
    lasting_departures,
    sampled_hours,
)

DAYS_KEPT = 30
MIN_INSIDE = 0.8  # intervals that held less often in those days, at any lead, are not validated
MAX_WAIT = MAX_LEAD + LATE_HOURS + 1  # hours from an origin, after which no more readings can come
HOURS_KEPT = MAX_WAIT + LATE_HOURS + SAMPLE_STEP * SAMPLES
TRUTH, ESTIMATE, SPREAD = range(3)


class StationHour(BaseModel):
    """One hour's `HeldOutReadings`."""

    level: float
    stations: Packed
    values: Packed  # [`TRUTH`, `ESTIMATE` or `SPREAD`, station]


class PendingForecast(BaseModel):
    """The part of an issued forecast that is the same for every place."""

    regional: RegionalForecast
    errors: Packed


class Verification(BaseModel):
    """The forecasts that await their readings, and what the earlier ones' errors have shown."""

    pending: dict[int, PendingForecast] = {}  # the last revision for each origin
    readings: dict[int, StationHour] = {}  # by hour
    calibration: ErrorCalibration = ErrorCalibration()
    days: dict[date, ForecastScores] = {}  # by the local date of the origin

    @property
    def validated(self) -> bool:
        """Whether the intervals have been checked often enough, and have lately held."""
        if not (self.calibration.has_enough and self.days):
            return False
        return all(each.inside >= MIN_INSIDE for each in self._total.lead_scores())

    @property
    def _total(self) -> ForecastScores:
        return reduce(add, self.days.values())

    def add_readings(self, hour: HeldOutReadings) -> None:
        values = np.array([hour.truth, hour.estimate, hour.spread], np.float32)
        self.readings[hour.hour] = StationHour(
            level=hour.level, stations=hour.stations, values=values
        )

    def add_forecast(self, origin: int, regional: RegionalForecast, errors: Array) -> None:
        """Notes a forecast for scoring, unless it has already seen readings of its first hour."""
        if regional.age >= 0:
            self.pending[origin] = PendingForecast(regional=regional, errors=errors)

    def verify(self, region: Region, now: int) -> None:
        """Scores the forecasts whose readings are all in by the origin `now`. Forgets old hours."""
        newest = max((hour for hour in self.readings if hour <= now), default=0)
        for origin in sorted(self.pending):
            if origin + MAX_LEAD <= newest or origin + MAX_WAIT <= now:
                self._score(region, origin, self.pending.pop(origin))
        # Later hours exist only if the region's clock ran ahead, and was then set back.
        for table in (self.pending, self.readings):
            for hour in [hour for hour in table if not now - HOURS_KEPT < hour <= now]:
                del table[hour]
        today = _local_date(region, now)
        self.days = dict(
            sorted(each for each in self.days.items() if each[0] <= today)[-DAYS_KEPT:]
        )

    def record(self, region: Region) -> ForecastRecord:
        if not self.days:
            return ForecastRecord()
        total = self._total
        return ForecastRecord(
            first_day=min(self.days),
            last_day=max(self.days),
            leads=total.lead_scores(),
            episodes=total.episode_scores(scale_named(region.scale).thresholds),
        )

    def _score(self, region: Region, origin: int, issued: PendingForecast) -> None:
        # The origin's own readings may have come since, but the forecast was made without them.
        regional, newest = issued.regional, origin - issued.regional.age
        if not (start := self.readings.get(newest)):
            return
        sampled = sampled_hours(newest)
        levels = np.array([self.readings[h].level if h in self.readings else 0 for h in sampled])[
            :, None
        ]
        none = np.zeros(len(start.stations))
        places = Places(
            departure=start.values[ESTIMATE] - start.level,
            lasting=lasting_departures(self._table(sampled, start.stations, ESTIMATE) - levels),
            spread=start.values[SPREAD],
            doubt_below=none,
            doubt_above=none,
        )
        forecasts = PlaceForecasts(regional=regional, errors=issued.errors, places=places)
        truth = self._table((origin + LEADS).tolist(), start.stations, TRUTH)
        if not np.isfinite(truth).any():
            return
        errors = [forecasts.hourly().standardised(truth)]
        errors += [forecasts.peak().standardised(observed_peaks(truth))]
        self.calibration.add(np.vstack(errors), regional.age)
        now, thresholds = from_log(start.values[ESTIMATE]), scale_named(region.scale).thresholds
        scores = ForecastScores.of(forecasts, now, from_log(truth), thresholds)
        day = _local_date(region, origin)
        self.days[day] = self.days[day] + scores if day in self.days else scores

    def _table(self, hours: Sequence[int], stations: Array, column: int) -> Array:
        """Returns one of the stations' values as [hour, station], with NaN for a gap."""
        table = np.full((len(hours), len(stations)), np.nan, np.float32)
        if found := {row: self.readings[h] for row, h in enumerate(hours) if h in self.readings}:
            numbers = np.concatenate([each.stations for each in found.values()])
            values = np.concatenate([each.values[column] for each in found.values()])
            rows = np.repeat([*found], [len(each.stations) for each in found.values()])
            wanted = np.isin(numbers, stations, kind="table")
            table[rows[wanted], stations.searchsorted(numbers[wanted])] = values[wanted]
        return table


def _local_date(region: Region, hour: int) -> date:
    return region.start_of(hour).astimezone(region.zone).date()
