"""Reads a photo's time, position and orientation from EXIF. A damaged tag counts as absent.

Pillow's reader copies the value of every tag, so a small crafted block can fill gigabytes. This
reader takes only the first few values of each tag.
"""

import re
import struct
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from PIL.ExifTags import GPS, IFD, Base

_TIME = re.compile(r"(\d{4})[:-](\d\d)[:-](\d\d)[ T](\d\d:\d\d:\d\d)")
_OFFSET = re.compile(r"[+-](0\d|1[0-4]):[0-5]\d")
_TEXT = 2
MAX_ENTRIES, MAX_VALUES = 512, 32  # that are read from one directory, and from one tag
_LAYOUTS = {_TEXT: "c", 3: "H", 4: "I", 5: "II", 10: "ii", 13: "I"}  # by TIFF's type numbers

Tags = dict[int, Any]


class Exif(NamedTuple):
    """A photo's EXIF orientation code, the time it was taken, and its latitude and longitude."""

    orientation: int = 1
    taken: datetime | None = None
    position: tuple[float, float] | None = None


def read_exif(block: object) -> Exif:
    """Reads an EXIF block. Anything that is not one gives the defaults, and raises no error."""
    tiff = block.removeprefix(b"Exif\0\0") if isinstance(block, bytes) else b""
    if len(tiff) < 8 or tiff[:2] not in (b"II", b"MM"):
        return Exif()
    order = "<" if tiff[:2] == b"II" else ">"
    main = _directory(tiff, order, struct.unpack_from(order + "I", tiff, 4))
    return Exif(
        orientation=next((n for n in range(1, 9) if main.get(Base.Orientation) == (n,)), 1),
        taken=_taken(_directory(tiff, order, main.get(IFD.Exif))),
        position=_position(_directory(tiff, order, main.get(IFD.GPSInfo))),
    )


def _directory(tiff: bytes, order: str, pointer: object) -> Tags:
    """Reads the TIFF directory that `pointer` leads to.

    Each tag's value is its text, or a tuple of its numbers in which a fraction takes two places.
    """
    tags: Tags = {}
    if not isinstance(pointer, tuple) or len(pointer) != 1 or pointer[0] + 2 > len(tiff):
        return tags
    (entries,) = struct.unpack_from(order + "H", tiff, pointer[0])
    for entry in range(min(entries, MAX_ENTRIES)):
        at = pointer[0] + 2 + 12 * entry
        with suppress(struct.error, KeyError):
            tag, kind, count, offset = struct.unpack_from(order + "HHII", tiff, at)
            layout = order + _LAYOUTS[kind] * min(count, MAX_VALUES)
            start = at + 8 if struct.calcsize(layout) <= 4 else offset  # short values are inline
            values = struct.unpack_from(layout, tiff, start)
            tags[tag] = b"".join(values).decode("latin-1") if kind == _TEXT else values
    return tags


def _taken(tags: Tags) -> datetime | None:
    """Returns when the shutter fired. The plain DateTime tag is ignored, as editors rewrite it."""
    time = _TIME.match(str(tags.get(Base.DateTimeOriginal)))
    offset = _OFFSET.match(str(tags.get(Base.OffsetTimeOriginal)))
    if time is None or not "1970" <= time[1] < "3000":
        return None
    try:
        return datetime.fromisoformat(time.expand(r"\1-\2-\3T\4") + (offset[0] if offset else ""))
    except ValueError:
        return None


def _position(tags: Tags) -> tuple[float, float] | None:
    lat = _degrees(tags.get(GPS.GPSLatitude), tags.get(GPS.GPSLatitudeRef), "NS", 90)
    lon = _degrees(tags.get(GPS.GPSLongitude), tags.get(GPS.GPSLongitudeRef), "EW", 180)
    if lat is None or lon is None or lat == lon == 0:  # phones without a fix write zeros
        return None
    return lat, lon


def _degrees(fractions: Any, side: object, sides: str, limit: int) -> float | None:
    """Converts degrees, minutes and seconds to signed degrees. Returns None if they are invalid.

    `sides` has the letters of the positive and the negative hemisphere, such as `NS`.
    """
    try:
        degrees, minutes, seconds = (fractions[i] / fractions[i + 1] for i in (0, 2, 4))
        sign = {sides[0]: 1, sides[1]: -1}[str(side)[:1].upper()]
    except (TypeError, LookupError, ZeroDivisionError):
        return None
    angle = degrees + minutes / 60 + seconds / 3600
    return sign * angle if 0 <= angle <= limit else None
