"""Paints a layer as a PNG with a palette. Its patterns repeat across the edges of tiles."""

from collections.abc import Mapping
from functools import cache
from io import BytesIO

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

from hazegrid.domain.arrays import Array
from hazegrid.domain.cells import Cells
from hazegrid.domain.scales import MAX_LEVELS
from hazegrid.pipeline.api.images.frames import TILE_PIXELS, Frame
from hazegrid.pipeline.api.images.layers import DISPUTED, OUTSIDE, STALE, Layer

# A cell's code is its place in the palette. These follow, in the colours of `web/common/base.css`.
STRIPE, INK, HALO = range(STALE + 1, STALE + 4)
MARK_COLOURS = "#e4e7ea", "#c3c9cf", "#16222e", "#ffffff"  # from `STALE` on
SPACING = 8  # of stripes and dots, in pixels
WATERMARK, WATERMARK_SHAPE = "SIMULATED", (64, 128)


def draw(layer: Layer, cells: Cells, frame: Frame, text: Mapping[str, str] | None = None) -> bytes:
    """Returns the part of a layer that lies in a frame, as a PNG. `text` becomes its metadata."""
    rows, columns = frame.rows_and_columns(cells, margin=1)  # to find outlines at the very edge
    codes = layer.codes.take(rows, axis=0).take(columns, axis=1)
    pixels = codes[1:-1, 1:-1] & (DISPUTED - 1)
    _overlay(pixels, pixels == STALE, _stripes())
    if (disputed := codes >= DISPUTED).any():
        _overlay(pixels, marked := disputed[1:-1, 1:-1], _dots())
        # The outline marks even an area that is too small to hold a dot.
        inner = disputed[:-2, 1:-1] & disputed[2:, 1:-1] & disputed[1:-1, :-2] & disputed[1:-1, 2:]
        pixels[marked & ~inner] = INK
    if layer.simulated:
        _overlay(pixels, pixels != OUTSIDE, _watermark())
    return _encode(pixels, layer.colours, text or {})


def _overlay(pixels: Array, where: Array, pattern: Array) -> None:
    """Paints a tile-sized pattern, repeated as needed. Its zeros leave pixels as they are."""
    if where.any():
        height, width = pixels.shape
        repeats = -(-height // TILE_PIXELS), -(-width // TILE_PIXELS)
        whole = np.tile(pattern, repeats)[:height, :width]
        np.copyto(pixels, whole, where=where & (whole > 0))


@cache
def _stripes() -> Array:
    down, across = np.indices((TILE_PIXELS, TILE_PIXELS))
    return np.where((down + across) % SPACING < 2, STRIPE, 0).astype(np.uint8)


@cache
def _dots() -> Array:
    """Dark dots with white rims, which show on every level's colour."""
    distance = np.hypot(*np.indices((TILE_PIXELS, TILE_PIXELS)) % SPACING - SPACING // 2)
    return np.select([distance < 1.5, distance < 2.5], [INK, HALO]).astype(np.uint8)


@cache
def _watermark() -> Array:
    height, width = WATERMARK_SHAPE
    mark, font = np.zeros(WATERMARK_SHAPE, np.uint8), ImageFont.load_default(15)
    for colour, stroke in ((HALO, 2), (INK, 0)):
        pen = ImageDraw.Draw(mask := Image.new("L", (width, height)))
        pen.text((width / 2, height / 2), WATERMARK, 255, font, "mm", stroke_width=stroke)
        mark[np.asarray(mask) > 80] = colour  # a palette has no shades for smooth edges
    return np.tile(mark, (TILE_PIXELS // height, TILE_PIXELS // width))


def _encode(pixels: Array, levels: tuple[str, ...], text: Mapping[str, str]) -> bytes:
    colours = "black", *levels, *["black"] * (MAX_LEVELS - len(levels)), *MARK_COLOURS
    image, metadata, file = Image.fromarray(pixels), PngInfo(), BytesIO()
    image.putpalette([channel for each in colours for channel in ImageColor.getrgb(each)])
    for keyword, value in text.items():
        metadata.add_text(keyword, value)
    image.save(file, "PNG", transparency=OUTSIDE, pnginfo=metadata, compress_level=3)
    return file.getvalue()
