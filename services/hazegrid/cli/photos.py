"""`hazegrid photos`, which shows what the `features` service would make of photo files."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from hazegrid.domain.errors import Refused

if TYPE_CHECKING:
    from hazegrid.photo.examination import Examination


def photos(
    files: Annotated[list[str], Argument(metavar="FILE...", help="JPEG, HEIC, PNG or WebP.")],
) -> None:
    """Print a JSON line for each photo: its features, and whether it would be used."""
    from hazegrid.domain.photos import MAX_PHOTO_BYTES
    from hazegrid.photo.examination import examine

    for file in files:
        features: dict[str, float] = {}
        try:
            photo = examine(_read(file, MAX_PHOTO_BYTES + 1))  # enough to find it too large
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


def _read(file: str, max_bytes: int) -> bytes:
    try:
        with Path(file).open("rb") as stream:
            return stream.read(max_bytes)
    except OSError as error:
        raise Refused("unreadable", f"the file cannot be read: {error.strerror}") from None


def _after_dark(photo: "Examination") -> Refused | None:
    """Returns a refusal if a photo's EXIF data shows that it was taken at night.

    A time with no UTC offset is not judged, as there is no city here to give it a zone.
    """
    from hazegrid.domain.sun import MIN_SUN_DEGREES, sun_degrees

    if photo.taken is None or photo.taken.tzinfo is None or photo.position is None:
        return None
    if sun_degrees(photo.taken, *photo.position) >= MIN_SUN_DEGREES:
        return None
    return Refused("night", "the sun was down when this was taken: take the photo in daylight")
