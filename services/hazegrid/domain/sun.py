"""How high the sun stands."""

from datetime import datetime

from astral import Observer, sun

LOWEST_SUN_DEGREES = 0.0  # below the horizon, a photo shows lamps and noise rather than haze


def sun_degrees(time: datetime, lat: float, lon: float) -> float:
    """Above the horizon. `time` carries its offset."""
    return sun.elevation(Observer(lat, lon), time)
