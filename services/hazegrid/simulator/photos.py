"""Simulated photos: a skyline, seen through haze by a camera with a bias of its own."""

import io

import numpy as np
from PIL import Image

from hazegrid.domain.arrays import Array

WIDTH, HEIGHT = 480, 360
DEPTHS_KM = (9.0, 5.0, 2.5, 1.0, 0.25)  # rows of buildings, back to front
CLEAN_EXTINCTION = 0.02  # per km
EXTINCTION_PER_MICROGRAM = 0.004
CLEAR_SKY = np.array([0.16, 0.33, 0.72])
AIRLIGHT = np.array([0.66, 0.67, 0.69])


class Camera:
    """One phone, at one window."""

    def __init__(self, seed: int) -> None:
        self._seed, random = seed, np.random.default_rng(seed)
        self._tint = random.lognormal(0, 0.05, 3)
        self._scene = np.zeros((HEIGHT, WIDTH, 3))
        self._depth_km = np.full((HEIGHT, WIDTH), np.inf)
        horizon = random.uniform(0.42, 0.58)
        for row, depth in enumerate(DEPTHS_KM):
            left = 0
            while left < WIDTH:
                width = int(random.integers(10, 24) * (1 + row / 2))
                top = int(HEIGHT * (horizon + 0.085 * row - random.uniform(0, 0.14)))
                block = np.s_[top:, left : left + width]
                self._depth_km[block] = depth
                self._scene[block] = random.uniform(0.04, 0.3) * random.lognormal(0, 0.25, 3)
                self._scene[block][2 :: 4 + row, 1 :: 3 + row] *= 0.25  # windows
                left += width

    def photo(self, pm25: float, humidity: float, frame: int) -> bytes:
        """A JPEG, by the haze equation: scene × t + airlight × (1 − t)."""
        random = np.random.default_rng([self._seed, frame])
        swelling = (1 - min(humidity, 95) / 100) ** -0.3
        extinction = CLEAN_EXTINCTION + EXTINCTION_PER_MICROGRAM * pm25 * swelling
        extinction *= random.lognormal(0, 0.12)  # the line of sight is not the cell
        # The sky is a thin layer of haze, which is longest towards the horizon.
        slant_km = np.linspace(1.5, 9, HEIGHT)[:, None]
        is_sky = np.isinf(self._depth_km)
        clear = np.exp(-extinction * np.where(is_sky, slant_km, self._depth_km))[..., None]
        scene = np.where(is_sky[..., None], CLEAR_SKY, self._scene * random.lognormal(0, 0.15))
        light = (scene * clear + AIRLIGHT * (1 - clear)) * self._tint * random.lognormal(0, 0.1)
        return _jpeg(np.roll(light, random.integers(-5, 6), axis=1), random)


def _jpeg(light: Array, random: np.random.Generator) -> bytes:
    pixels = 255 * light.clip(0, 1) ** (1 / 2.2) + random.normal(0, 1.5, (HEIGHT, WIDTH, 1))
    file = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=88)
    return file.getvalue()
