"""The stations' recent hourly means, both as measured and as corrected for the map."""

import math
from collections.abc import Iterator
from datetime import datetime

from pydantic import BaseModel, Field

from hazegrid.domain.arrays import Packed
from hazegrid.domain.region import Region
from hazegrid.domain.status import FLAGS, Flag

DAY = 24
WEEK = 7 * DAY
DAYS_KEPT = 8  # enough for a week that ends in the middle of a day


class SeriesHour(BaseModel):
    """One hour of a station's readings."""

    time: datetime = Field(description="The start of the hour, in UTC.")
    pm25: float = Field(description="The hour's mean as measured, in µg/m³.")
    corrected: float | None = Field(description="The value that the map used; null if unused.")
    flag: Flag | None = Field(description="Why the reading was left out of the map, if it was.")


class SeriesDay(BaseModel):
    """One day of all stations' readings, in arrays of [station, hour of the day].

    A missing concentration is NaN.
    """

    day: int  # the number of the day's first hour, divided by 24
    stations: list[str]
    pm25: Packed
    corrected: Packed
    flags: Packed

    def hours_of(self, station_id: str, region: Region) -> Iterator[SeriesHour]:
        """Yields the hours of this day in which a station has a reading."""
        if station_id not in self.stations:
            return
        row = self.stations.index(station_id)
        columns = (each[row].tolist() for each in (self.pm25, self.corrected, self.flags))
        for hour, (pm25, corrected, flag) in enumerate(zip(*columns, strict=True), self.day * DAY):
            if not math.isnan(pm25):
                yield SeriesHour(
                    time=region.start_of(hour),
                    pm25=round(pm25, 1),
                    corrected=None if math.isnan(corrected) else round(corrected, 1),
                    flag=FLAGS[flag - 1] if flag else None,
                )
