"""The sun's elevation, which decides whether there is enough daylight for a photo."""

from datetime import datetime

from astral import Observer, sun

MIN_SUN_DEGREES = 0.0  # below the horizon, a photo shows lamps and noise rather than haze


def sun_degrees(time: datetime, lat: float, lon: float) -> float:
    """Returns the sun's angle above the horizon, in degrees. `time` must have a UTC offset."""
    return sun.elevation(Observer(lat, lon), time)
