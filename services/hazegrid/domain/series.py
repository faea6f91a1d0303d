"""The stations' recent hourly means, as measured and as the map used them."""

import math
from collections.abc import Iterator
from datetime import datetime

from pydantic import BaseModel, Field

from hazegrid.domain.arrays import Packed
from hazegrid.domain.region import Region
from hazegrid.domain.status import FLAGS, Flag

DAY = 24
WEEK = 7 * DAY
DAYS_KEPT = 8  # a week that ends in the middle of a day


class SeriesHour(BaseModel):
    time: datetime = Field(description="The start of the hour, in UTC.")
    pm25: float = Field(description="The hour's mean as it was measured, in µg/m³.")
    corrected: float | None = Field(description="The value that the map used; null if none.")
    flag: Flag | None = Field(description="Why it was left out.")


class SeriesDay(BaseModel):
    """Each array is [station, hour of the day], with NaN for a gap."""

    day: int  # its first hour, divided by 24
    stations: list[str]
    pm25: Packed
    corrected: Packed
    flags: Packed

    def hours_of(self, station_id: str, region: Region) -> Iterator[SeriesHour]:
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
