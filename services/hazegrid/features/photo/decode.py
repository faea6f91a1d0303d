"""Bytes to an upright picture of one size. Every limit is checked before a pixel is decoded."""

import math
import warnings
from io import BytesIO
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import BmpImagePlugin, Image, JpegImagePlugin, PngImagePlugin, WebPImagePlugin
from PIL.ExifTags import Base

from hazegrid.domain.faults import Refused
from hazegrid.domain.photos import MOST_PHOTO_BYTES
from hazegrid.features.photo import exif

MOST_PIXELS = 210_000_000  # baseline JPEG and HEIC, which are what phones write
MOST_PIXELS_HELD_WHOLE = 52_000_000  # progressive JPEG, PNG and BMP
MOST_WEBP_PIXELS = 26_000_000  # its decoder holds four copies
MOST_SIDE = 65_535
MOST_SCANS = 64  # each is a pass over the whole picture; encoders write about ten
WORKING_PIXELS = 120_000  # gradients change with resolution, so every photo gets this many

Pixels = NDArray[Any]

# What each EXIF orientation needs: a transposition, then steps along rows and columns.
_UPRIGHT = {
    2: (False, 1, -1), 3: (False, -1, -1), 4: (False, -1, 1),
    5: (True, 1, 1), 6: (True, 1, -1), 7: (True, -1, -1), 8: (True, -1, 1),
}  # fmt: skip


def decode(data: bytes) -> tuple[Pixels, exif.Tags]:
    """8-bit RGB, and the EXIF tags of use."""
    if len(data) > MOST_PHOTO_BYTES:
        raise Refused("too-large", f"the file is over {MOST_PHOTO_BYTES // 10**6} MB")
    try:
        with warnings.catch_warnings(action="ignore"):  # Pillow warns of every odd tag
            return _heic(data) if data[4:8] == b"ftyp" else _with_pillow(data)
    except Refused:
        raise
    except MemoryError:
        raise Refused("too-large", "the photo does not fit in memory: send a smaller one") from None
    except Exception as error:  # decoders raise many kinds on damaged files
        raise _damaged() from error


def _damaged() -> Refused:
    return Refused("unreadable", "the file is damaged, cut short or not a photo: send it again")


def _admit(size: tuple[int, int], most: int, kind: str) -> None:
    width, height = size
    if width * height > most or max(size) > MOST_SIDE:
        raise Refused(
            "too-large",
            f"the photo is {width} × {height} pixels, and the limit for {kind} is "
            f"{most // 10**6} megapixels and {MOST_SIDE:,} a side: send a smaller one",
        )


def _working_size(width: int, height: int) -> tuple[int, int]:
    shape = math.sqrt(min(max(width / height, 1 / 8), 8))
    side = math.sqrt(WORKING_PIXELS)
    return 2 * round(side * shape / 2), 2 * round(side / shape / 2)


def _heic(data: bytes) -> tuple[Pixels, exif.Tags]:
    import pi_heif  # type: ignore[import-untyped, unused-ignore]

    photo = pi_heif.open_heif(BytesIO(data), remove_stride=False)
    _admit(photo.size, MOST_PIXELS, "HEIC")
    if photo.size[0] * photo.size[1] > max(MOST_PIXELS_HELD_WHOLE, 2048 * len(data)):
        raise _damaged()
    decoded = photo[photo.primary_index]
    rows = np.frombuffer(decoded.data, np.uint8).reshape(-1, decoded.stride)
    (width, height), channels = decoded.size, Image.getmodebands(decoded.mode)
    pixels = rows[:height, : width * channels].reshape(height, width, channels)
    small = cv2.resize(pixels, _working_size(width, height), interpolation=cv2.INTER_AREA)
    small = np.atleast_3d(small)
    # libheif has turned the picture already; EXIF's orientation only repeats the container's.
    rgb = small[..., [0, 1, 2] if channels >= 3 else [0, 0, 0]]
    return np.ascontiguousarray(rgb), exif.read(photo.info.get("exif"))


def _with_pillow(data: bytes) -> tuple[Pixels, exif.Tags]:
    with _opened(data) as image:
        size = _working_size(*image.size)
        drafted = image.draft("RGB", size)  # a JPEG shrinks by up to eight while it decodes
        image.load()
        tags = exif.read(image.info.get("exif"))
        # The box leaves out the padding of a JPEG's last blocks.
        small = _as_rgb(image).resize(size, Image.Resampling.HAMMING, drafted and drafted[1])
    pixels = np.asarray(small)
    transposed, down, across = _UPRIGHT.get(tags.get(Base.Orientation, 1), (False, 1, 1))
    upright = (pixels.swapaxes(0, 1) if transposed else pixels)[::down, ::across]
    return np.ascontiguousarray(upright), tags


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "I;16":  # converting would clip it to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image if image.mode == "RGB" else image.convert("RGB")


def _opened(data: bytes) -> Image.Image:
    """Names each reader, as `Image.open` would refuse 200 megapixels and try dozens of formats."""
    image: Image.Image
    if data.startswith(b"\xff\xd8\xff"):
        stream = BytesIO(data)
        image = JpegImagePlugin.JpegImageFile(stream)
        _admit_jpeg(image, data, stream.tell())
    elif data.startswith(b"\x89PNG"):
        image = PngImagePlugin.PngImageFile(BytesIO(data))
        _admit(image.size, MOST_PIXELS_HELD_WHOLE, "PNG")
    elif data.startswith(b"BM"):
        image = BmpImagePlugin.BmpImageFile(BytesIO(data))
        _admit(image.size, MOST_PIXELS_HELD_WHOLE, "BMP")
        if image.info["compression"] in (1, 2):  # run lengths, which Pillow decodes in Python
            raise _damaged()
    elif data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        _admit(_webp_size(data), MOST_WEBP_PIXELS, "WebP")  # merely opening it allocates
        image = WebPImagePlugin.WebPImageFile(BytesIO(data))
    else:
        raise Refused("unreadable", "the file is not a photo: send a JPEG, HEIC, PNG or WebP")
    return image


def _admit_jpeg(image: Image.Image, data: bytes, first_scan: int) -> None:
    _admit(image.size, MOST_PIXELS, "JPEG")
    header = data.rfind(b"\xff\xda", 0, first_scan)
    in_one_scan = data[header + 4] == len(image.getbands()) and not image.info.get("progressive")
    if not in_one_scan:
        _admit(image.size, MOST_PIXELS_HELD_WHOLE, "progressive JPEG")
        if data.count(b"\xff\xda", first_scan, data.find(b"\xff\xd9", first_scan)) > MOST_SCANS:
            raise _damaged()
    # A block of 64 pixels takes a bit at least, and libjpeg would fill in the rest with grey.
    # Half that is allowed, since files with their picture stripped are about.
    if image.width * image.height > 1024 * len(data):
        raise _damaged()


def _webp_size(data: bytes) -> tuple[int, int]:
    kind = data[12:16]
    if kind == b"VP8 ":
        bits = int.from_bytes(data[26:30], "little")
        return bits & 0x3FFF, bits >> 16 & 0x3FFF
    if kind == b"VP8L":
        bits = int.from_bytes(data[21:25], "little")
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    if kind == b"VP8X":
        bits = int.from_bytes(data[24:30], "little")
        return (bits & 0xFFFFFF) + 1, (bits >> 24) + 1
    raise _damaged()
