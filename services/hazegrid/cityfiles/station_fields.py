"""Derives the fields of a station's record that depend on the whole city folder."""

import hashlib
from collections import defaultdict
from typing import Any

import numpy as np

from hazegrid.cityfiles.sources.frames import Frame
from hazegrid.domain.region import are_whole_days

DERIVED_FIELDS = ("listing", "pace")


def derived_fields(stations: Frame, readings: Frame) -> dict[str, dict[str, str]]:
    """Returns `listing` and `pace` for each station id.

    `listing` is a hash of the station's dated positions, so it changes when they are edited. `pace`
    is daily if the median gap between readings is a whole number of days, and otherwise hourly. It
    is left out for a station with fewer than two readings.
    """
    places: dict[str, list[Any]] = defaultdict(list)
    for row in stations.records():
        places[row["station_id"]].append((row.get("since"), row["lat"], row["lon"]))
    fields = {
        station: {"listing": hashlib.sha256(repr(values).encode()).hexdigest()[:16]}
        for station, values in places.items()
    }
    for station, gap in _median_gaps(readings).items():
        if station in fields:
            fields[station]["pace"] = "daily" if are_whole_days(np.array(gap)) else "hourly"
    return fields


def _median_gaps(readings: Frame) -> dict[str, float]:
    """Returns the median hours between readings, for each station with more than one reading."""
    numbers: dict[str, int] = {}
    owner = np.array([numbers.setdefault(each, len(numbers)) for each in readings["station_id"]])
    times = readings["time"][order := np.argsort(owner, kind="stable")]
    by_station = np.split(times, np.flatnonzero(np.diff(owner[order])) + 1)
    gaps = zip(numbers, (np.diff(np.unique(values)) / 3600 for values in by_station), strict=False)
    return {station: float(np.median(values)) for station, values in gaps if len(values)}
