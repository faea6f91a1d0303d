"""Reduces a camera's frame to a grid of tiles, too coarse to show a person or a number plate."""

import cv2
import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.photo.camera.view import COLUMNS, ROWS
from hazegrid.photo.decode import decode
from hazegrid.photo.haze import NOISE_FLOOR
from hazegrid.photo.picture import linearise

TILE_WIDTH, TILE_HEIGHT = 16, 10  # in pixels
SMOOTHING = 3  # the side of a patch, in pixels; single pixels are mostly noise


def tiles_of(data: bytes) -> Array:
    """Decodes a file to [row, column, plane], in the planes that `view` names.

    Raises `Refused` if the file is unreadable or too large.
    """
    linear = linearise(decode(data)[0])
    size = COLUMNS * TILE_WIDTH, ROWS * TILE_HEIGHT
    sharp = cv2.resize(linear, size, interpolation=cv2.INTER_AREA) + NOISE_FLOOR
    light = cv2.blur(sharp, (SMOOTHING, SMOOTHING))
    pixels, fine = _by_tile(light), _by_tile(np.abs(sharp / light - 1)).mean(axis=(2, 3))
    dark, mean, bright = np.log([pixels.min(axis=3), pixels.mean(axis=3), pixels.max(axis=3)])
    contrast = (bright - dark).mean(axis=2)
    sharpness = np.log((fine + 1e-3) / (contrast + 1e-2))
    return np.dstack([dark, mean, contrast, sharpness]).astype(np.float16)


def _by_tile(rgb: Array) -> Array:
    """Rearranges a picture as [row, column, channel, pixel of the tile]."""
    tiles = rgb.reshape(ROWS, TILE_HEIGHT, COLUMNS, TILE_WIDTH, 3).transpose(0, 2, 4, 1, 3)
    return tiles.reshape(ROWS, COLUMNS, 3, -1)
