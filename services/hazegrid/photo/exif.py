"""What EXIF says of time, place and orientation. A damaged tag counts as absent.

Pillow's reader copies the value of every tag, so a small block can fill gigabytes. This one
reads a few bytes of the few tags that are wanted.
"""

import re
import struct
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from PIL.ExifTags import GPS, IFD, Base

_TIME = re.compile(r"(\d{4})[:-](\d\d)[:-](\d\d)[ T](\d\d:\d\d:\d\d)")
_OFFSET = re.compile(r"[+-](0\d|1[0-4]):[0-5]\d")
_TEXT = 2
_LAYOUTS = {_TEXT: "c", 3: "H", 4: "I", 5: "II", 10: "ii", 13: "I"}  # by TIFF's type numbers

Tags = dict[int, Any]


@dataclass(frozen=True)
class Exif:
    orientation: int = 1
    taken: datetime | None = None
    position: tuple[float, float] | None = None


def read_exif(block: object) -> Exif:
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
    """Each tag's text, or a tuple of its numbers, in which a fraction is two."""
    tags: Tags = {}
    if not isinstance(pointer, tuple) or len(pointer) != 1 or pointer[0] + 2 > len(tiff):
        return tags
    (entries,) = struct.unpack_from(order + "H", tiff, pointer[0])
    for entry in range(min(entries, 512)):
        at = pointer[0] + 2 + 12 * entry
        with suppress(struct.error, KeyError):
            tag, kind, count, offset = struct.unpack_from(order + "HHII", tiff, at)
            layout = order + _LAYOUTS[kind] * min(count, 32)
            values = struct.unpack_from(
                layout, tiff, at + 8 if struct.calcsize(layout) <= 4 else offset
            )
            tags[tag] = b"".join(values).decode("latin-1") if kind == _TEXT else values
    return tags


def _taken(tags: Tags) -> datetime | None:
    """When the shutter fired. The plain DateTime tag is not used: editors rewrite it."""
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


def _degrees(fractions: Any, side: object, sides: str, most: int) -> float | None:
    try:
        degrees, minutes, seconds = (fractions[i] / fractions[i + 1] for i in (0, 2, 4))
        sign = {sides[0]: 1, sides[1]: -1}[str(side)[:1].upper()]
    except (TypeError, LookupError, ZeroDivisionError):
        return None
    angle = degrees + minutes / 60 + seconds / 3600
    return sign * angle if 0 <= angle <= most else None
