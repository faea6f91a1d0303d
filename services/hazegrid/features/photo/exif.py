"""What EXIF says of time, place and orientation. A damaged tag counts as absent."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

Tags = dict[int, Any]  # the GPS tags' numbers are below all the others, so one table holds both

_TIME = re.compile(r"(\d{4})[:-](\d\d)[:-](\d\d)[ T](\d\d:\d\d:\d\d)")
_OFFSET = re.compile(r"[+-](0\d|1[0-4]):[0-5]\d")
_MOST_BYTES = 1 << 17  # twice what a JPEG segment holds
_WANTED = {
    None: (Base.Orientation,),
    IFD.Exif: (Base.DateTimeOriginal, Base.OffsetTimeOriginal),
    IFD.GPSInfo: (GPS.GPSLatitudeRef, GPS.GPSLatitude, GPS.GPSLongitudeRef, GPS.GPSLongitude),
}


def read(block: object) -> Tags:
    tags: Tags = {}
    if not isinstance(block, bytes):
        return tags
    for directory, wanted in _WANTED.items():
        with suppress(Exception):  # Pillow raises many kinds on damaged tags
            exif = Image.Exif()
            exif.load(block[:_MOST_BYTES])
            found = exif if directory is None else exif.get_ifd(directory)
            tags |= {tag: found[tag] for tag in wanted if tag in found}
    return tags


def taken(tags: Tags) -> datetime | None:
    """When the shutter fired. The plain DateTime tag is not used: editors rewrite it."""
    time = _TIME.match(str(tags.get(Base.DateTimeOriginal)))
    offset = _OFFSET.match(str(tags.get(Base.OffsetTimeOriginal)))
    if time is None or not "1970" <= time[1] < "3000":
        return None
    try:
        return datetime.fromisoformat(time.expand(r"\1-\2-\3T\4") + (offset[0] if offset else ""))
    except ValueError:
        return None


def position(tags: Tags) -> tuple[float, float] | None:
    lat = _degrees(tags.get(GPS.GPSLatitude), tags.get(GPS.GPSLatitudeRef), "NS", 90)
    lon = _degrees(tags.get(GPS.GPSLongitude), tags.get(GPS.GPSLongitudeRef), "EW", 180)
    if lat is None or lon is None or lat == lon == 0:  # phones without a fix write zeros
        return None
    return lat, lon


def _degrees(parts: Any, side: object, sides: str, most: int) -> float | None:
    try:
        degrees, minutes, seconds = map(float, parts)
        sign = {sides[0]: 1, sides[1]: -1}[str(side)[:1].upper()]
    except (TypeError, ValueError, KeyError, ZeroDivisionError):
        return None
    angle = degrees + minutes / 60 + seconds / 3600
    return sign * angle if 0 <= angle <= most else None
