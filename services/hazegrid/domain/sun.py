"""The sun's position, which decides whether there is daylight for a photo, and how it is lit."""

import math
from datetime import datetime

from astral import Observer, sun

MIN_SUN_DEGREES = 0.0  # below the horizon, a photo shows lamps and noise rather than haze


def sun_degrees(time: datetime, lat: float, lon: float) -> float:
    """Returns the sun's angle above the horizon, in degrees. `time` must have a UTC offset."""
    return sun.elevation(Observer(lat, lon), time)


def sun_vector(time: datetime, lat: float, lon: float) -> tuple[float, float, float]:
    """Returns a unit vector towards the sun: east, north and up."""
    up = math.radians(sun_degrees(time, lat, lon))
    around = math.radians(sun.azimuth(Observer(lat, lon), time))
    return math.cos(up) * math.sin(around), math.cos(up) * math.cos(around), math.sin(up)
