"""Tracks the hours for which each station has a PM2.5 reading, for the report of an import."""

from collections import defaultdict
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from hazegrid.cityfiles.sources.frames import Frame, is_present
from hazegrid.domain.records import CHANNELS
from hazegrid.domain.region import Region

GAPS_LISTED = 3


class CoveredHours(NamedTuple):
    """The hours that have a reading: their count, the span from first to last, and the gaps."""

    hours: int
    span: range
    gaps: int
    longest: list[range]  # the longest few gaps


class Coverage:
    """Records the hours in which each station has a PM2.5 reading, with one bit for each hour."""

    def __init__(self, region: Region) -> None:
        self._origin = region.first_hour.timestamp()
        self._bits: dict[str, int] = defaultdict(int)

    def add(self, frame: Frame) -> None:
        frame = frame.only(np.any([is_present(frame[c]) for c in ("pm25", *CHANNELS)], axis=0))
        hours = ((frame["time"] - self._origin) // 3600).astype(int)
        stations, codes = np.unique(frame["station_id"].astype(str), return_inverse=True)
        for code, station in enumerate(stations.tolist()):
            own = hours[codes == code]
            present = np.packbits(np.bincount(own - own.min()) > 0, bitorder="little")
            self._bits[station] |= int.from_bytes(present.tobytes(), "little") << int(own.min())

    def stations(self) -> dict[str, CoveredHours]:
        return {station: _covered_hours(bits) for station, bits in sorted(self._bits.items())}

    def overall(self) -> CoveredHours | None:
        """Returns the hours with a reading at any station, or None if there are none."""
        return _covered_hours(reduce(or_, self._bits.values())) if self._bits else None


def _covered_hours(bits: int) -> CoveredHours:
    packed = np.frombuffer(bits.to_bytes(bits.bit_length() // 8 + 1, "little"), np.uint8)
    hours = np.flatnonzero(np.unpackbits(packed, bitorder="little"))
    steps = np.diff(hours)
    gaps = np.flatnonzero(steps > 1)
    longest = gaps[np.argsort(-steps[gaps], kind="stable")[:GAPS_LISTED]]
    spans = [range(hours[n] + 1, hours[n + 1]) for n in longest]
    return CoveredHours(len(hours), range(hours[0], hours[-1] + 1), len(gaps), spans)
