"""Examines a photo's file, and reduces it to the numbers that are kept."""

from dataclasses import dataclass
from datetime import datetime

from hazegrid.domain.arrays import Array
from hazegrid.domain.errors import Refused
from hazegrid.photo import identity
from hazegrid.photo.decode import decode
from hazegrid.photo.haze import haze_features
from hazegrid.photo.mcs_rf import mcs_rf_features
from hazegrid.photo.network import SceneNetwork
from hazegrid.photo.picture import Picture
from hazegrid.photo.scene_filter import REASONS, refusal_code
from hazegrid.photo.sky import find_sky


@dataclass(frozen=True)
class Examination:
    """Everything that is extracted from a photo. The picture itself is not part of it."""

    features: dict[str, float]  # the same names for every photo, all finite
    refusal: Refused | None  # why the scene is unusable, such as being indoors
    fingerprint: str  # equal for equal pixels
    likeness: bytes  # a uint8 thumbnail; a small mean absolute difference means a copy
    view: bytes  # an int8 descriptor of the scene; a high cosine means the same view
    taken: datetime | None  # naive unless EXIF gives an offset
    position: tuple[float, float] | None  # latitude and longitude, from EXIF
    learned: Array | None = None  # the network's features, if there was a network
    extractor: str | None = None  # that network's version


def examine(data: bytes, network: SceneNetwork | None = None) -> Examination:
    """Decodes a JPEG, HEIC, PNG, WebP or BMP file, and measures its haze features.

    Raises `Refused` if the file is unreadable or too large. A photo of an unusable scene raises
    nothing: it gets its features too, and the reason is in `refusal`. A `network` adds learned
    features, and refuses more of the unusable scenes.

    >>> from io import BytesIO
    >>> from PIL import Image
    >>> Image.new("RGB", (400, 300), "black").save(file := BytesIO(), "JPEG")
    >>> photo = examine(file.getvalue())
    >>> len(photo.features), photo.refusal.code, photo.position
    (30, 'night', None)
    """
    rgb, exif = decode(data)
    picture = Picture.of(rgb)
    sky = find_sky(picture)
    learned, classes = network.describe(rgb) if network else (None, None)
    code = refusal_code(picture, sky, classes)
    return Examination(
        features=mcs_rf_features(picture) | haze_features(picture, sky),
        refusal=Refused(code, REASONS[code]) if code else None,
        fingerprint=identity.fingerprint(picture),
        likeness=identity.likeness(picture),
        view=identity.view(picture),
        taken=exif.taken,
        position=exif.position,
        learned=learned,
        extractor=network.version if network else None,
    )
