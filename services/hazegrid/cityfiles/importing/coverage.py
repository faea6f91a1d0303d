"""Which hours each station has a PM2.5 reading for."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from hazegrid.cityfiles.sources.frames import Frame, is_given
from hazegrid.domain.arrays import Array
from hazegrid.domain.records import CHANNELS
from hazegrid.domain.region import Region

GAPS_LISTED = 3


class Record(NamedTuple):
    """Of a station, or of them all."""

    hours: int
    span: range
    gaps: int
    longest: list[range]  # the longest few gaps


class Coverage:
    def __init__(self, region: Region) -> None:
        self._origin = region.first_hour.timestamp()
        self._bits: dict[str, int] = defaultdict(int)  # one for each hour since 1970

    def add(self, frame: Frame) -> None:
        frame = frame.only(np.any([is_given(frame[name]) for name in ("pm25", *CHANNELS)], axis=0))
        hours = ((frame["time"] - self._origin) // 3600).astype(int)
        stations, codes = np.unique(frame["station_id"].astype(str), return_inverse=True)
        for code, station in enumerate(stations.tolist()):
            own = hours[codes == code]
            heard = np.packbits(np.bincount(own - own.min()) > 0, bitorder="little")
            self._bits[station] |= int.from_bytes(heard.tobytes(), "little") << int(own.min())

    def stations(self) -> dict[str, Record]:
        return {station: _record(bits) for station, bits in sorted(self._bits.items())}

    def whole(self) -> Record | None:
        bits = 0
        for each in self._bits.values():
            bits |= each
        return _record(bits) if bits else None


def _record(bits: int) -> Record:
    packed = np.frombuffer(bits.to_bytes(bits.bit_length() // 8 + 1, "little"), np.uint8)
    hours: Array = np.flatnonzero(np.unpackbits(packed, bitorder="little"))
    steps = np.diff(hours)
    gaps = np.flatnonzero(steps > 1)
    longest = gaps[np.argsort(-steps[gaps], kind="stable")[:GAPS_LISTED]]
    spans = [range(hours[n] + 1, hours[n + 1]) for n in longest]
    return Record(len(hours), range(hours[0], hours[-1] + 1), len(gaps), spans)
