"""`hazegrid photos`: what the features service would make of each file."""

import json
from pathlib import Path

from hazegrid.domain.errors import Refused
from hazegrid.domain.photos import MOST_PHOTO_BYTES
from hazegrid.domain.sun import LOWEST_SUN_DEGREES, sun_degrees
from hazegrid.photo import Examination, examine


def photos(files: list[str]) -> None:
    for file in files:
        features: dict[str, float] = {}
        try:
            photo = examine(_read(file))
            features, refusal = photo.features, _after_dark(photo) or photo.refusal
        except Refused as refused:
            refusal = refused
        line = {
            "file": file,
            "accepted": refusal is None,
            "code": refusal and refusal.code,
            "reason": refusal and refusal.reason,
            "features": features,
        }
        print(json.dumps(line), flush=True)


def _read(file: str) -> bytes:
    try:
        with Path(file).open("rb") as stream:
            return stream.read(MOST_PHOTO_BYTES + 1)  # enough to know that it is too large
    except OSError as error:
        raise Refused("unreadable", f"the file cannot be read: {error.strerror}") from None


def _after_dark(photo: Examination) -> Refused | None:
    """A time with no offset decides nothing here, as there is no city to give it a zone."""
    if photo.taken is None or photo.taken.tzinfo is None or photo.position is None:
        return None
    if sun_degrees(photo.taken, *photo.position) >= LOWEST_SUN_DEGREES:
        return None
    return Refused("night", "the sun was down when this was taken: take the photo in daylight")
