"""Reads all of a region's readings for one hour, from the recent series or else the archive."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.records import READING_COLUMNS
from hazegrid.domain.series import DAY
from hazegrid.pipeline.api.documents import DocumentCache
from hazegrid.pipeline.api.stations import series_day
from hazegrid.storage.readings.archive import DAY_FILE, day_key, index_key
from hazegrid.storage.readings.hours import ArchivedHour, MeanOrigin
from hazegrid.storage.readings.index import INDEX

PM25 = READING_COLUMNS.index("pm25")
ID_BYTES = 100  # in memory


class HourReadings(NamedTuple):
    """One hour's readings, with an entry for each station that has one."""

    stations: Array  # their numbers
    pm25: Array
    corrected: Array  # NaN if the map did not use the reading
    flags: Array  # as `domain.status.FLAGS` codes them

    @classmethod
    def of(cls, archived: ArchivedHour) -> Self:
        means = archived.means
        pm25 = means.values.reshape(-1, len(READING_COLUMNS))[:, PM25].astype(np.float32)
        kept = np.isfinite(pm25) & (means.origins != MeanOrigin.WITHDRAWN)
        stations, flags = means.stations[kept], means.attributes.reshape(-1, 3)[kept, 1]
        corrected = [archived.in_use.get(number, np.nan) for number in stations.tolist()]
        return cls(stations, pm25[kept], np.array(corrected, np.float32), flags)


Hours = dict[int, HourReadings]  # by hour number


class ArchiveListing(NamedTuple):
    """What a query needs of the archive's index, which is far smaller than the whole."""

    ids: list[str]  # by station number
    files: dict[int, int]
    unfiled: Hours


def hour_readings(
    documents: DocumentCache, region: str, hour: int
) -> tuple[list[str], HourReadings]:
    """Returns the stations' ids by number, and an hour's readings, of which there may be none."""
    if (series := series_day(documents, region, hour // DAY)) and series.day == hour // DAY:
        columns = [each[:, hour % DAY] for each in (series.pm25, series.corrected, series.flags)]
        if len(numbers := np.flatnonzero(np.isfinite(columns[0]))):
            return series.stations, HourReadings(numbers, *(each[numbers] for each in columns))
    # A day's file is deleted only after the index that replaces it is written, so try twice.
    for _ in range(2):
        if not (index := documents.find(index_key(region), _decode_index, _index_size)):
            break
        hours: Hours | None = index.unfiled
        if hour not in index.unfiled and (write := index.files.get(hour // DAY)):
            hours = documents.find(day_key(region, hour // DAY, write), _decode_day, _size)
        if hours and hour in hours:
            # A file may be newer than the index, if that was restored from a backup.
            known = hours[hour].stations < len(index.ids)
            return index.ids, HourReadings(*(each[known] for each in hours[hour]))
    return [], HourReadings.of(ArchivedHour())


def _decode_index(stored: bytes) -> ArchiveListing:
    index = INDEX.unseal(stored)
    ids = sorted(numbers := index.stations.numbers, key=numbers.__getitem__)
    return ArchiveListing(ids, index.files, _readings_of(index.unfiled))


def _decode_day(stored: bytes) -> Hours:
    return _readings_of(DAY_FILE.unseal(stored))


def _readings_of(archived: Mapping[int, ArchivedHour]) -> Hours:
    return {hour: HourReadings.of(each) for hour, each in archived.items()}


def _index_size(index: ArchiveListing) -> int:
    return ID_BYTES * (len(index.ids) + len(index.files)) + _size(index.unfiled)


def _size(hours: Hours) -> int:
    return sum(ID_BYTES + column.nbytes for hour in hours.values() for column in hour)
