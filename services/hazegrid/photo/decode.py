"""Decodes a photo's file to an upright picture with a standard number of pixels.

Every limit on size is checked before any pixel is decoded.
"""

import math
from io import BytesIO

import cv2
import numpy as np
from PIL import BmpImagePlugin, Image, JpegImagePlugin, PngImagePlugin, WebPImagePlugin

from hazegrid.domain.arrays import Array
from hazegrid.domain.errors import Refused
from hazegrid.domain.photos import MAX_PHOTO_BYTES
from hazegrid.photo.exif import Exif, read_exif
from hazegrid.photo.headers import check_heic, png_size, split_jpeg, webp_size

MAX_PIXELS = 210_000_000  # baseline JPEG and HEIC, which are what phones write
MAX_BUFFERED_PIXELS = 52_000_000  # progressive JPEG, PNG and BMP, which decode at full size
MAX_WEBP_PIXELS = 26_000_000  # its decoder holds four copies
MAX_SIDE = 65_535
MAX_SCANS = 64  # each is a pass over the whole picture; encoders write about ten
WORKING_PIXELS = 360 * 270  # gradients change with resolution, so every photo gets this many
MAX_ASPECT = 8  # a longer or taller picture is squeezed to this ratio of sides
# A file that claims more pixels than this per byte is taken to be cut short. A HEIC file is only
# tested above `MAX_BUFFERED_PIXELS`.
JPEG_PIXELS_PER_BYTE, HEIC_PIXELS_PER_BYTE = 1024, 2048

_FILTER = Image.Resampling.HAMMING

# What each EXIF orientation needs: a transposition, then steps along rows and columns.
_UPRIGHT = {
    2: (False, 1, -1), 3: (False, -1, -1), 4: (False, -1, 1),
    5: (True, 1, 1), 6: (True, 1, -1), 7: (True, -1, -1), 8: (True, -1, 1),
}  # fmt: skip


def decode(data: bytes) -> tuple[Array, Exif]:
    """Returns a photo's 8-bit RGB pixels, as [row, column, channel], and its EXIF data.

    The photo is turned upright, and resized to about `WORKING_PIXELS` pixels in all. Raises
    `Refused` if the file is too large, damaged or in an unsupported format.
    """
    if len(data) > MAX_PHOTO_BYTES:
        raise Refused("too-large", f"the file is over {MAX_PHOTO_BYTES // 10**6} MB")
    try:
        return _heic(data) if data[4:8] == b"ftyp" else _with_pillow(data)
    except Refused:
        raise
    except MemoryError:
        raise Refused("too-large", "the photo does not fit in memory: send a smaller one") from None
    except Exception as error:  # decoders raise many kinds on damaged files
        reason = "the file is damaged, cut short or not a photo: send it again"
        raise Refused("unreadable", reason) from error


def _check_size(size: tuple[int, int], limit: int, kind: str) -> None:
    width, height = size
    if width * height > limit or max(size) > MAX_SIDE:
        raise Refused(
            "too-large",
            f"the photo is {width} × {height} pixels, and the limit for {kind} is "
            f"{limit // 10**6} megapixels and {MAX_SIDE:,} a side: send a smaller one",
        )


def _working_size(width: int, height: int) -> tuple[int, int]:
    """Returns an even width and height of the same shape, with about `WORKING_PIXELS` in all."""
    shape = math.sqrt(min(max(width / height, 1 / MAX_ASPECT), MAX_ASPECT))
    side = math.sqrt(WORKING_PIXELS)
    return 2 * round(side * shape / 2), 2 * round(side / shape / 2)


def _heic(data: bytes) -> tuple[Array, Exif]:
    import pi_heif  # type: ignore[import-untyped, unused-ignore]

    check_heic(data)
    photo = pi_heif.open_heif(BytesIO(data), remove_stride=False)
    _check_size(photo.size, MAX_PIXELS, "HEIC")
    if photo.size[0] * photo.size[1] > max(MAX_BUFFERED_PIXELS, HEIC_PIXELS_PER_BYTE * len(data)):
        raise ValueError("too few bytes for its size")
    decoded = photo[photo.primary_index]
    rows = np.frombuffer(decoded.data, np.uint8).reshape(-1, decoded.stride)
    (width, height), channels = decoded.size, Image.getmodebands(decoded.mode)
    pixels = rows[:height, : width * channels].reshape(height, width, channels)
    small = cv2.resize(pixels, _working_size(width, height), interpolation=cv2.INTER_AREA)
    # libheif has turned the picture already; EXIF's orientation only repeats the container's.
    rgb = np.atleast_3d(small)[..., [0, 1, 2] if channels >= 3 else [0, 0, 0]]
    return np.ascontiguousarray(rgb), read_exif(photo.info.get("exif"))


def _with_pillow(data: bytes) -> tuple[Array, Exif]:
    with _open(data) as image:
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
) -> Array:
    """Resizes the part of an image that is within `extent` to `size`.

    Resizing rounds once for each axis. So the axes are taken in the upright picture's order, and
    the result is the same whether or not the file stores the picture `transposed`.
    """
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


def _open(data: bytes) -> Image.Image:
    """Checks an image's size and opens it, without decoding its pixels.

    `Image.open` is not used, because it would refuse 200 megapixels, and try dozens of formats.
    """
    if data.startswith(b"\xff\xd8\xff"):
        return _open_jpeg(data)
    if data.startswith(b"\x89PNG"):
        _check_size(png_size(data), MAX_BUFFERED_PIXELS, "PNG")
        return PngImagePlugin.PngImageFile(BytesIO(data))
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        _check_size(webp_size(data), MAX_WEBP_PIXELS, "WebP")  # merely opening it allocates
        return WebPImagePlugin.WebPImageFile(BytesIO(data))
    if data.startswith(b"BM"):
        image = BmpImagePlugin.BmpImageFile(BytesIO(data))
        _check_size(image.size, MAX_BUFFERED_PIXELS, "BMP")
        if image.info["compression"] not in (1, 2):  # run lengths, which Pillow decodes too slowly
            return image
    raise Refused("unreadable", "the file is not a photo: send a JPEG, HEIC, PNG or WebP")


def _open_jpeg(data: bytes) -> Image.Image:
    """Opens a JPEG without its metadata, and checks that decoding it has a bounded cost."""
    jpeg = split_jpeg(data)
    image = JpegImagePlugin.JpegImageFile(BytesIO(jpeg.bare))
    image.info["exif"] = jpeg.exif
    _check_size(image.size, MAX_PIXELS, "JPEG")
    if image.info.get("progressive") or jpeg.channels_in_first_scan < len(image.getbands()):
        _check_size(image.size, MAX_BUFFERED_PIXELS, "progressive JPEG")
        if jpeg.scans() > MAX_SCANS:
            raise ValueError("too many scans")
    # A block of 64 pixels takes at least one bit, and libjpeg would fill missing blocks with grey.
    # Half a bit is allowed here, which lets in small files whose picture was stripped.
    if image.width * image.height > JPEG_PIXELS_PER_BYTE * len(data):
        raise ValueError("too few bytes for its size")
    return image
