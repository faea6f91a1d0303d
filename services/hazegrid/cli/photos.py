"""`hazegrid photos`, which shows what the `features` service would make of photo files."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from hazegrid.cli.options import load_settings
from hazegrid.domain.errors import Refused

if TYPE_CHECKING:
    from hazegrid.photo.examination import Examination


def photos(
    files: Annotated[list[str], Argument(metavar="FILE...", help="JPEG, HEIC, PNG or WebP.")],
) -> None:
    """Print a JSON line for each photo: its features, and whether it would be used."""
    from hazegrid.domain.photos import MAX_PHOTO_BYTES
    from hazegrid.photo.examination import examine
    from hazegrid.pipeline.features.network import NETWORK

    NETWORK.install(load_settings().photo_network)
    for file in files:
        features, extractor = dict[str, float](), None
        try:
            data = _read(file, MAX_PHOTO_BYTES + 1)  # enough to find it too large
            photo = examine(data, NETWORK.get())
            features, extractor = photo.features | _learned(photo), photo.extractor
            refusal = _after_dark(photo) or photo.refusal
        except Refused as refused:
            refusal = refused
        line = {
            "file": file,
            "accepted": refusal is None,
            "code": refusal and refusal.code,
            "reason": refusal and refusal.reason,
            "features": features,
            "extractor": extractor,
        }
        print(json.dumps(line), flush=True)


def _read(file: str, max_bytes: int) -> bytes:
    try:
        with Path(file).open("rb") as stream:
            return stream.read(max_bytes)
    except OSError as error:
        raise Refused("unreadable", f"the file cannot be read: {error.strerror}") from None


def _learned(photo: "Examination") -> dict[str, float]:
    values = [] if photo.learned is None else photo.learned.tolist()
    return {f"learned_{number}": value for number, value in enumerate(values)}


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
