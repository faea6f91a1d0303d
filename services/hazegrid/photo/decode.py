"""Bytes to an upright picture of one size. Every limit is checked before a pixel is decoded."""

import math
from io import BytesIO

import cv2
import numpy as np
from PIL import BmpImagePlugin, Image, JpegImagePlugin, PngImagePlugin, WebPImagePlugin

from hazegrid.domain.errors import Refused
from hazegrid.domain.photos import MOST_PHOTO_BYTES
from hazegrid.photo.exif import Exif, read_exif
from hazegrid.photo.headers import check_heic, png_size, split_jpeg, webp_size
from hazegrid.photo.picture import Pixels

MOST_PIXELS = 210_000_000  # baseline JPEG and HEIC, which are what phones write
MOST_PIXELS_HELD_WHOLE = 52_000_000  # progressive JPEG, PNG and BMP
MOST_WEBP_PIXELS = 26_000_000  # its decoder holds four copies
MOST_SIDE = 65_535
MOST_SCANS = 64  # each is a pass over the whole picture; encoders write about ten
WORKING_PIXELS = 360 * 270  # gradients change with resolution, so every photo gets this many

_FILTER = Image.Resampling.HAMMING

# What each EXIF orientation needs: a transposition, then steps along rows and columns.
_UPRIGHT = {
    2: (False, 1, -1), 3: (False, -1, -1), 4: (False, -1, 1),
    5: (True, 1, 1), 6: (True, 1, -1), 7: (True, -1, -1), 8: (True, -1, 1),
}  # fmt: skip


def decode(data: bytes) -> tuple[Pixels, Exif]:
    """8-bit RGB, and what its EXIF says."""
    if len(data) > MOST_PHOTO_BYTES:
        raise Refused("too-large", f"the file is over {MOST_PHOTO_BYTES // 10**6} MB")
    try:
        return _heic(data) if data[4:8] == b"ftyp" else _with_pillow(data)
    except Refused:
        raise
    except MemoryError:
        raise Refused("too-large", "the photo does not fit in memory: send a smaller one") from None
    except Exception as error:  # decoders raise many kinds on damaged files
        raise _damaged() from error


def _damaged() -> Refused:
    return Refused("unreadable", "the file is damaged, cut short or not a photo: send it again")


def _unsupported() -> Refused:
    return Refused("unreadable", "the file is not a photo: send a JPEG, HEIC, PNG or WebP")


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


def _heic(data: bytes) -> tuple[Pixels, Exif]:
    import pi_heif  # type: ignore[import-untyped, unused-ignore]

    check_heic(data)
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
    return np.ascontiguousarray(rgb), read_exif(photo.info.get("exif"))


def _with_pillow(data: bytes) -> tuple[Pixels, Exif]:
    with _opened(data) as image:
        size = _working_size(*image.size)
        drafted = image.draft("RGB", size)  # a JPEG shrinks by up to eight while it decodes
        image.load()
        exif = read_exif(image.info.get("exif"))
        transposed, down, across = _UPRIGHT.get(exif.orientation, (False, 1, 1))
        # A draft's box leaves out the padding of the last blocks.
        extent = drafted[1][2:] if drafted else image.size
        pixels = _resized(_as_rgb(image), extent, size, transposed)
    upright = (pixels.swapaxes(0, 1) if transposed else pixels)[::down, ::across]
    return np.ascontiguousarray(upright), exif


def _resized(
    image: Image.Image, extent: tuple[float, ...], size: tuple[int, int], transposed: bool
) -> Pixels:
    """Each pass rounds, so the passes go in the upright picture's order, however it is stored."""
    width, height = extent
    if transposed:
        box = (0, 0, image.width, height)
        image, height = image.resize((image.width, size[1]), _FILTER, box), size[1]
    return np.asarray(image.resize(size, _FILTER, (0, 0, width, height)))


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "I;16":  # converting would clip it to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image.info.pop("transparency", None)  # alpha is ignored, and Pillow would warn of it
    return image if image.mode == "RGB" else image.convert("RGB")


def _opened(data: bytes) -> Image.Image:
    """Names each reader, as `Image.open` would refuse 200 megapixels and try dozens of formats."""
    image: Image.Image
    if data.startswith(b"\xff\xd8\xff"):
        image = _opened_jpeg(data)
    elif data.startswith(b"\x89PNG"):
        _admit(png_size(data), MOST_PIXELS_HELD_WHOLE, "PNG")
        image = PngImagePlugin.PngImageFile(BytesIO(data))
    elif data.startswith(b"BM"):
        image = BmpImagePlugin.BmpImageFile(BytesIO(data))
        _admit(image.size, MOST_PIXELS_HELD_WHOLE, "BMP")
        if image.info["compression"] in (1, 2):  # run lengths, which Pillow decodes in Python
            raise _unsupported()
    elif data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        _admit(webp_size(data), MOST_WEBP_PIXELS, "WebP")  # merely opening it allocates
        image = WebPImagePlugin.WebPImageFile(BytesIO(data))
    else:
        raise _unsupported()
    return image


def _opened_jpeg(data: bytes) -> Image.Image:
    jpeg = split_jpeg(data)
    image = JpegImagePlugin.JpegImageFile(BytesIO(jpeg.bare))
    image.info["exif"] = jpeg.exif
    _admit(image.size, MOST_PIXELS, "JPEG")
    if image.info.get("progressive") or jpeg.channels_in_first_scan < len(image.getbands()):
        _admit(image.size, MOST_PIXELS_HELD_WHOLE, "progressive JPEG")
        if jpeg.scans() > MOST_SCANS:
            raise _damaged()
    # A block of 64 pixels takes a bit at least, and libjpeg would make up the rest in grey.
    # Half that is allowed, which lets in small files whose picture was stripped.
    if image.width * image.height > 1024 * len(data):
        raise _damaged()
    return image
