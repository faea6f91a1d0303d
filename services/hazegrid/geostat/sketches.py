"""Summarises the evidence near an area in a few numbers, which show whether it has changed.

In a large network, a reading changes most other stations' calibrated values very slightly, so a
hash would differ everywhere. A sketch is a random projection of the values, which moves by about as
much as they do (Johnson and Lindenstrauss, 1984). Small changes can then wait until they add up.
"""

import zlib
from functools import lru_cache

import numpy as np
from scipy.spatial import cKDTree

from hazegrid.domain.arrays import Array, to_log
from hazegrid.geostat.disputes import MAX_DOUBT_KM
from hazegrid.geostat.evidence import Evidence
from hazegrid.geostat.patches import patches_of

PROJECTIONS = 4
TOLERANCE = 0.005  # on the log scale, which is 0.25 µg/m³ at one sensor in air of 40 µg/m³
REFERENCE_SCALE = 100  # a reference's cell shows its reading, so far smaller changes count
MAX_COLUMNS = 24
LATTICE_SIDE = 5  # an area is sampled at the centres of this many by this many equal parts
LATTICE = (np.indices((LATTICE_SIDE, LATTICE_SIDE)).reshape(2, -1).T + 0.5) / LATTICE_SIDE


class Sketcher:
    """Sketches the part of one hour's evidence that any given area's estimates depend on."""

    def __init__(self, evidence: Evidence) -> None:
        stations, silent, doubted = evidence.stations, evidence.silent, evidence.doubted
        self._patches, self._trusted = patches_of(stations.km), np.flatnonzero(stations.trusted)
        # The sensors' effect is measured from the references' own prior, which reaches further.
        is_mixed = 0 < len(self._trusted) < len(stations)
        self._trusted_patches = patches_of(stations.km[self._trusted], True) if is_mixed else None
        self._undoubted = cKDTree(stations.km[~np.isin(stations.numbers, doubted.numbers)])
        is_shown = stations.reference & (stations.age == 0)
        pm25 = to_log(stations.pm25) * np.where(is_shown, REFERENCE_SCALE, 1)
        levels = [pm25, to_log(stations.previous), to_log(stations.pollutants), stations.fog]
        kinds = [stations.reference, stations.trusted, stations.calibrated]
        self._stations = _projected(stations.numbers, [*levels, *kinds, stations.age, stations.km])
        self._others_km = np.concatenate([silent.km, doubted.km])
        doubts = [to_log(doubted.pm25), to_log(doubted.expected), doubted.km]
        self._others = np.concatenate(
            [
                _projected(silent.numbers, [to_log(silent.pm25), silent.age, silent.km]),
                _projected(doubted.numbers, doubts),
            ]
        )
        # Any change to these affects every area.
        in_outage, weather = len(silent.age) > len(stations), evidence.weather
        self._regional = zlib.crc32(weather.km.tobytes() + weather.values.tobytes()) + in_outage

    def sketches(self, south_west: Array, north_east: Array) -> list[list[float]]:
        """Returns the sketch of each of some rectangles, whose corners are [rectangle, 2] in km."""
        # A silent or doubted station counts only where no other station is nearer.
        sizes = north_east - south_west
        to_nearest, _ = self._undoubted.query(south_west[:, None] + sizes[:, None] * LATTICE)
        reaches = to_nearest.max(axis=1) + np.hypot(*sizes.T) / (2 * LATTICE_SIDE)
        totals = []
        for low, high, reach in zip(south_west, north_east, reaches, strict=True):
            members = self._members(low, high)
            outside = self._others_km - self._others_km.clip(low, high)
            others = self._others[np.hypot(*outside.T) < max(reach, MAX_DOUBT_KM)]
            totals.append(self._stations[members].sum(axis=0) + others.sum(axis=0))
        return [*(np.array(totals) + self._regional).round(5).tolist()]

    def _members(self, south_west: Array, north_east: Array) -> Array:
        """Returns the indices of the stations that a rectangle is interpolated from."""
        members = self._patches.members[self._patches.overlapping(south_west, north_east)]
        if not (trusted := self._trusted_patches):
            return np.unique(members)
        references = self._trusted[trusted.members[trusted.overlapping(south_west, north_east)]]
        return np.union1d(members, references)


def are_close(before: list[float] | None, after: list[float]) -> bool:
    """Returns whether two sketches are within `TOLERANCE` of each other."""
    return before is not None and max(map(abs, np.subtract(after, before))) < TOLERANCE


def _projected(numbers: Array, columns: list[Array]) -> Array:
    """Returns [station, projection]. Each station's number fixes its own random directions."""
    table = np.nan_to_num(np.column_stack([np.ones(len(numbers)), *columns]), nan=-1)
    directions = _directions(1 << int(numbers.max(initial=0)).bit_length())
    return np.asarray(np.einsum("sc,scp->sp", table, directions[numbers, : table.shape[1]]))


@lru_cache(maxsize=4)
def _directions(stations: int) -> Array:
    """Returns random directions, of which the first stations' do not depend on how many follow."""
    return np.random.default_rng(0).standard_normal((stations, MAX_COLUMNS, PROJECTIONS), "f4")
