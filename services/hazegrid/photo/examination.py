"""All that is kept of a photo."""

from dataclasses import dataclass
from datetime import datetime

from hazegrid.domain.errors import Refused
from hazegrid.photo import identity
from hazegrid.photo.decode import decode
from hazegrid.photo.haze import haze_features
from hazegrid.photo.paper import paper_features
from hazegrid.photo.picture import Picture
from hazegrid.photo.sky import find_sky
from hazegrid.photo.verdict import refusal


@dataclass(frozen=True)
class Examination:
    features: dict[str, float]  # the same names for every photo, all finite
    refusal: Refused | None
    fingerprint: str  # equal for equal pixels
    likeness: bytes  # uint8; a small mean absolute difference means a copy
    view: bytes  # int8; a high cosine means the same view
    taken: datetime | None  # naive unless EXIF gives an offset
    position: tuple[float, float] | None  # lat, lon


def examine(data: bytes) -> Examination:
    """Raises `Refused` if the file is unreadable or too large. Any other refusal is returned."""
    rgb, exif = decode(data)
    picture = Picture.of(rgb)
    sky = find_sky(picture)
    return Examination(
        features=paper_features(picture) | haze_features(picture, sky),
        refusal=refusal(picture, sky),
        fingerprint=identity.fingerprint(picture),
        likeness=identity.likeness(picture),
        view=identity.view(picture),
        taken=exif.taken,
        position=exif.position,
    )
