"""The evidence for one hour's map, as arrays: the screened readings, and the weather."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from hazegrid.domain.arrays import Array, from_log, to_log
from hazegrid.geostat.nanstats import nan_mean

# The columns of `WeatherSites.values`. The wind is in m/s, and blows towards the east and north.
WEATHER_COLUMNS = range(7)
TEMPERATURE, HUMIDITY, PRESSURE, WIND_SPEED, WIND_EAST, WIND_NORTH, CONDITION = WEATHER_COLUMNS


@dataclass(frozen=True)
class UsedStations:
    """The stations whose readings make one hour's map. Each array has a row for each of them.

    A station's reading may be a few hours old. References are split into groups, so that each
    group can be left out of the sensors' calibration when the map is scored at its members.
    """

    numbers: Array
    km: Array
    cells: Array  # the grid cell that holds the station, or -1 off the grid
    reference: Array  # True for a reference, and False for a low-cost sensor
    # True if the station may label training rows: a reference, or any station when no reference is
    # working.
    trusted: Array
    calibrated: Array  # a reference, or a sensor that has been corrected against one
    pollutants: Array  # [station, pollutant] in µg/m³, as sent and PM2.5 first; NaN if unmeasured
    pm25: Array  # µg/m³, at least 0; an older reading is adjusted by the others' change since
    previous: Array  # `pm25` an hour earlier, or NaN if that is unknown
    age: Array  # hours from the reading to the map's hour
    weight: Array  # as in `ScreeningResult`
    support: Array  # as in `ScreeningResult`
    reliability: Array  # as in `StationHistory`
    fog: Array  # [station, 2], as `humidity.correction_uncertainty` gives it
    group: Array  # a reference's group, or -1 for a sensor
    held_out: Array  # [station, group, 2]: `pm25` and `weight` as calibrated without that group

    def __len__(self) -> int:
        return len(self.numbers)

    def only(self, kept: Array) -> Self:
        """Returns the stations that a mask, or an array of row indices, picks."""
        rows = np.flatnonzero(kept) if kept.dtype == bool else kept
        return type(self)(*(column.take(rows, axis=0) for column in vars(self).values()))

    def fingerprint(self) -> str:
        """Returns a hash of everything here, except that ages count from the newest reading."""
        return _hash([*vars(replace(self, age=self.age - self.age.min())).values()])

    def cross_validate(
        self, rows: Array, left_out: Callable[[Self, Array], Sequence[Array]]
    ) -> list[Array]:
        """Returns leave-one-out results at the indices `rows`, with no leak through calibration.

        `left_out` must return new arrays that each have a row for every index that it is given,
        computed without that station. A reference has also helped to calibrate the sensors, which
        would leak its reading into its own row. So the rows of each group of references come from
        another call of `left_out`, in which the sensors are calibrated without that group.
        """
        if not len(rows):
            return [column[:0] for column in left_out(self, np.zeros(1, int))]
        groups = self.group[rows] if self.held_out.shape[1] else np.full(len(rows), -1)
        parts = [left_out(self._without(each), rows[groups == each]) for each in np.unique(groups)]
        order = groups.argsort(kind="stable").argsort()
        return [np.concatenate(column)[order] for column in zip(*parts, strict=True)]

    def _without(self, group: int) -> Self:
        """Returns the stations as calibrated without a group of references. -1 is no group."""
        if group < 0:
            return self
        pm25, weight = self.held_out[:, group].T
        previous = from_log(to_log(self.previous) + to_log(pm25) - to_log(self.pm25))
        return replace(self, pm25=pm25, weight=weight, previous=previous)


class WeatherSites(NamedTuple):
    """One hour's weather, at the sites that reported any."""

    km: Array
    values: Array  # [site, weather column]; NaN where a value was not reported
    humidity: float | None = None  # the whole region's, in %

    @property
    def wind(self) -> Array:
        """The region's mean wind in m/s, towards the east and the north. It is 0 if unknown."""
        return nan_mean(self.values[:, WIND_EAST : WIND_NORTH + 1])


class SilentStations(NamedTuple):
    """The stations that are missing from the map because they have no recent accepted reading."""

    numbers: Array
    km: Array
    age: Array  # hours since the last accepted reading
    pm25: Array  # that reading, after calibration


class DoubtedStations(NamedTuple):
    """The stations whose latest reading may be real air and may be a fault."""

    numbers: Array
    km: Array
    pm25: Array  # the air at the station if the reading is true
    expected: Array  # the air there if it is a fault, as the neighbours suggest


class Evidence(NamedTuple):
    """Everything from stations and weather sites that one hour's map is computed from."""

    stations: UsedStations
    weather: WeatherSites
    local_hour: int  # the time of day, from 0 to 23
    silent: SilentStations
    doubted: DoubtedStations

    def fingerprint(self) -> str:
        """Returns a hash of the evidence, which changes when the map should be computed again."""
        # These shift with every change to an earlier hour, but too little to be worth a revision.
        ignored = ("weight", "support", "reliability", "held_out")
        arrays = [array for name, array in vars(self.stations).items() if name not in ignored]
        arrays += [self.weather.km, self.weather.values, *self.silent, *self.doubted]
        return _hash(arrays)


def _hash(arrays: Sequence[Array]) -> str:
    return hashlib.sha256(b"".join(each.tobytes() for each in arrays)).hexdigest()[:16]
