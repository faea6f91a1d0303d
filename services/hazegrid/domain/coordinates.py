"""Converts between WGS84 and the shifted coordinates of Chinese maps.

Amap and Tencent use GCJ-02. Baidu uses BD-09, which adds a second shift to GCJ-02.
"""

from typing import Literal

import numpy as np

from hazegrid.domain.arrays import Array

CoordinateSystem = Literal["wgs84", "gcj-02", "bd-09"]
LatLon = tuple[Array, Array]  # latitudes and longitudes

KRASOVSKY_METRES, KRASOVSKY_SQUARED_ECCENTRICITY = 6_378_245.0, 0.00669342162296594
ITERATIONS = 4  # each iteration divides the error by at least 30


def to_wgs84(lat: Array, lon: Array, system: CoordinateSystem) -> LatLon:
    """Converts positions from the given coordinate system to WGS84.

    Neither shift has a closed-form inverse. Both vary slowly with position, so fixed-point
    iteration converges quickly.
    """
    if system == "wgs84":
        return lat, lon
    north, east = lat, lon
    for _ in range(ITERATIONS):
        shifted = from_wgs84(north, east, system)
        north, east = north + lat - shifted[0], east + lon - shifted[1]
    return north.round(7), east.round(7)


def from_wgs84(lat: Array, lon: Array, system: CoordinateSystem) -> LatLon:
    if system == "wgs84":
        return lat, lon
    return _gcj02(lat, lon) if system == "gcj-02" else gcj02_to_bd09(*_gcj02(lat, lon))


def gcj02_to_bd09(lat: Array, lon: Array) -> LatLon:
    wave = np.pi * 3000 / 180
    radius = np.hypot(lat, lon) + 2e-5 * np.sin(lat * wave)
    angle = np.arctan2(lat, lon) + 3e-6 * np.cos(lon * wave)
    return radius * np.sin(angle) + 0.006, radius * np.cos(angle) + 0.0065


def _gcj02(lat: Array, lon: Array) -> LatLon:
    """Converts WGS84 to GCJ-02. Positions outside a box around China are not shifted."""
    x, y = lon - 105, lat - 35
    shared = 0.1 * x * y + _waves(x, {1 / 6: 20, 1 / 2: 20})
    north = -100 + 2 * x + 3 * y + 0.2 * y**2 + 0.2 * np.sqrt(abs(x)) + shared
    north += _waves(y, {1: 20, 3: 40, 12: 160, 30: 320})
    east = 300 + x + 2 * y + 0.1 * x**2 + 0.1 * np.sqrt(abs(x)) + shared
    east += _waves(x, {1: 20, 3: 40, 12: 150, 30: 300})

    squeeze = 1 - KRASOVSKY_SQUARED_ECCENTRICITY * np.sin(np.radians(lat)) ** 2
    meridian = KRASOVSKY_METRES * (1 - KRASOVSKY_SQUARED_ECCENTRICITY) / squeeze**1.5
    parallel = KRASOVSKY_METRES * np.cos(np.radians(lat)) / np.sqrt(squeeze)
    in_china = (lat > 0.8) & (lat < 55.9) & (lon > 72) & (lon < 137.9)
    north, east = np.degrees(north / meridian), np.degrees(east / parallel)
    return lat + in_china * north, lon + in_china * east


def _waves(degrees: Array, amplitudes: dict[float, int]) -> Array:
    """Returns the sum of GCJ-02's sine terms, in metres.

    `amplitudes` is keyed by each term's half-wavelength in degrees.
    """
    waves = [size * np.sin(np.pi * degrees / half) for half, size in amplitudes.items()]
    return np.asarray(2 / 3 * np.sum(waves, axis=0))
