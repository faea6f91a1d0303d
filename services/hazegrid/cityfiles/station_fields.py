"""The fields of a station's record that follow from a city folder as a whole."""

import hashlib
from collections import defaultdict
from typing import Any

import numpy as np

from hazegrid.cityfiles.sources.frames import Frame
from hazegrid.domain.region import are_whole_days

DERIVED_FIELDS = ("listing", "pace")


def derived_fields(stations: Frame, readings: Frame) -> dict[str, dict[str, str]]:
    """By station id."""
    places: dict[str, list[Any]] = defaultdict(list)
    for row in stations.records():
        places[row["station_id"]].append((row.get("since"), row["lat"], row["lon"]))
    fields = {
        station: {"listing": hashlib.sha256(repr(own).encode()).hexdigest()[:16]}
        for station, own in places.items()
    }
    for station, gap in _usual_gaps(readings).items():
        if station in fields:
            fields[station]["pace"] = "daily" if are_whole_days(np.array(gap)) else "hourly"
    return fields


def _usual_gaps(readings: Frame) -> dict[str, float]:
    """The median gap in hours, of each station that has reported more than once."""
    numbers: dict[str, int] = {}
    owner = np.array([numbers.setdefault(each, len(numbers)) for each in readings["station_id"]])
    times = readings["time"][order := np.argsort(owner, kind="stable")]
    by_station = np.split(times, np.flatnonzero(np.diff(owner[order])) + 1)
    gaps = zip(numbers, (np.diff(np.unique(own)) / 3600 for own in by_station), strict=False)
    return {station: float(np.median(own)) for station, own in gaps if len(own)}
