"""Keeps a region's recent reports, limits their number, and finds those near a position."""

import math
from bisect import insort
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple, Self, TypeVar

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.errors import Refused
from hazegrid.domain.records import ReportType
from hazegrid.domain.region import Region
from hazegrid.messages.crowd import CrowdReport

# A place is a block of cells about this wide. Reports are indexed and limited by place, and an
# event's public position is its place's middle cell, so small cells reveal no more than large ones.
PLACE_KM = 1.0
# The most that a time bin takes: devices of one type at one place, and reports in total. The limits
# are doubled for proven devices, so that a flood of new devices cannot shut them out.
MAX_OF_A_TYPE, MAX_IN_A_BIN = 50, 20_000
HOUR_SECONDS = 3600

Item = TypeVar("Item")
ByPlaceAndHour = dict[int, dict[int, list[Item]]]


class LoggedReport(NamedTuple):
    """A report as it is kept. Reports sort by time, and never by when they arrived."""

    second: int  # since the start of the region's hour 0
    east: float  # in km, blurred
    north: float
    device: str
    type: ReportType
    place: int

    @classmethod
    def of(cls, report: CrowdReport, region: Region) -> Self:
        cells = region.cells
        km = cells.km(*report.position) if report.position else None
        east, north = (cells.centres_km(np.array(report.cell)) if km is None else km).tolist()
        second = (report.time - region.first_hour) // timedelta(seconds=1)
        place = cells.block(report.cell, PLACE_KM)
        return cls(second, round(east, 4), round(north, 4), report.device, report.type, place)

    @property
    def hour(self) -> int:
        return self.second // HOUR_SECONDS

    def km_to(self, other: "LoggedReport") -> float:
        return math.hypot(self.east - other.east, self.north - other.north)


class ReportLog(BaseModel):
    """A region's recent reports: each device's earliest of each type, place and hour."""

    places: ByPlaceAndHour[LoggedReport] = {}
    counts: dict[int, int] = {}  # by hour

    def __contains__(self, report: LoggedReport) -> bool:
        return report in self.places.get(report.place, {}).get(report.hour, ())

    def repeated_by(self, new: LoggedReport, region: Region) -> list[LoggedReport]:
        """Returns the same device's reports of the same type, place and time bin."""
        return [each for each in self._alike(new, region) if each.device == new.device]

    def add(self, new: LoggedReport, region: Region, proven: bool) -> list[LoggedReport]:
        """Keeps a report, in place of any later one like it in its hour. Returns both.

        Raises `Refused` if its time bin is full, or has enough reports of this type at this place.
        """
        alike, factor = self._alike(new, region), 1 + proven
        replaced = [each for each in alike if (each.device, each.hour) == (new.device, new.hour)]
        others = {each.device for each in alike} - {new.device}
        total = sum(self.counts.get(hour, 0) for hour in region.time_bin(new.hour)) - len(replaced)
        if len(others) >= factor * MAX_OF_A_TYPE or total >= factor * MAX_IN_A_BIN:
            raise Refused("limit", "This place has enough reports for now.")
        for each in replaced:
            self._remove(each)
        insort(self.places.setdefault(new.place, {}).setdefault(new.hour, []), new)
        self.counts[new.hour] = self.counts.get(new.hour, 0) + 1
        return [new, *replaced]

    def near(
        self, centre: LoggedReport, km: float, seconds: range, region: Region
    ) -> list[LoggedReport]:
        """Returns the reports, of any type, that are within `km` of `centre` and in `seconds`."""
        hours = range(seconds.start // HOUR_SECONDS, (seconds.stop - 1) // HOUR_SECONDS + 1)
        found = around(self.places, centre, km, hours, region)
        return [each for each in found if each.second in seconds and each.km_to(centre) <= km]

    def forget(self, codes: set[str]) -> list[LoggedReport]:
        """Removes these devices' reports, and returns them."""
        lists = (reports for hours in self.places.values() for reports in hours.values())
        theirs = [each for reports in lists for each in reports if each.device in codes]
        for each in theirs:
            self._remove(each)
        return theirs

    def forget_before(self, hour: int) -> None:
        self.places = since(self.places, hour)
        self.counts = {kept: count for kept, count in self.counts.items() if kept >= hour}

    def _alike(self, new: LoggedReport, region: Region) -> list[LoggedReport]:
        hours = self.places.get(new.place, {})
        in_bin = (each for hour in region.time_bin(new.hour) for each in hours.get(hour, ()))
        return [each for each in in_bin if each.type == new.type]

    def _remove(self, report: LoggedReport) -> None:
        remove(self.places, report.place, report.hour, report)
        if others := self.counts.pop(report.hour) - 1:
            self.counts[report.hour] = others


def around(
    index: ByPlaceAndHour[Item], centre: LoggedReport, km: float, hours: range, region: Region
) -> Iterator[Item]:
    """Yields the items of these hours, from every place that may be within `km` of `centre`."""
    for place in region.cells.blocks_near(centre.east, centre.north, km, PLACE_KM):
        if by_hour := index.get(place):
            for hour in hours:
                yield from by_hour.get(hour, ())


def remove(index: ByPlaceAndHour[Item], place: int, hour: int, item: Item) -> None:
    """Removes an item. No empty entry is left, as that would show where an erased device was."""
    index[place][hour].remove(item)
    if not index[place][hour]:
        del index[place][hour]
    if not index[place]:
        del index[place]


def since(index: ByPlaceAndHour[Item], hour: int) -> ByPlaceAndHour[Item]:
    """Returns the part of an index that is from `hour` onwards."""
    kept = ((at, {h: v for h, v in hours.items() if h >= hour}) for at, hours in index.items())
    return {place: hours for place, hours in kept if hours}
