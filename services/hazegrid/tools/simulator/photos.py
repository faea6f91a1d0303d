"""Simulated photos: a skyline, seen through haze by a camera with a bias of its own."""

import io
from typing import NamedTuple

import numpy as np
from PIL import Image

from hazegrid.domain.arrays import OFFSET, Array

WIDTH, HEIGHT = 240, 180
SHAKE = 3  # pixels either way, as a hand never frames a view the same twice
# Rows of buildings, back to front. Each fades at thicker haze than the last, so one always shows.
DEPTHS_KM = np.array([10.0, 4.0, 1.5, 0.5, 0.15])
EXTINCTION_PER_MICROGRAM = 0.004  # per km
CLEAR_SKY = np.array([0.16, 0.33, 0.72])
CLOUD = np.array([0.60, 0.62, 0.66])
AIRLIGHT = np.array([0.66, 0.67, 0.69])
SKY_ROWS, SKY_COLUMNS = 9, 8
GRAIN = np.random.default_rng(0).normal(0, 1.5, (2 * HEIGHT, 2 * WIDTH, 1)).round().astype(np.int16)


class Light(NamedTuple):
    """All that a picture shows besides the air."""

    cloud: float = 0.0  # the share of the sky
    murk: float = 0.0  # the log of how much hazier the line of sight is than the place itself
    unsteadiness: float = 0.1  # of the exposure, on the log scale


STEADY = Light()  # far kinder than any real day


class Camera:
    """One phone, at one window."""

    def __init__(self, seed: int) -> None:
        self._seed, random = seed, np.random.default_rng(seed)
        self._tint = random.lognormal(0, 0.04, 3) * random.lognormal(0, 0.08)
        self._gamma = random.uniform(2.0, 2.4)
        # Each pixel holds the number of its surface, so that haze is worked out once for each.
        height, width = HEIGHT + 2 * SHAKE, WIDTH + 2 * SHAKE
        self._surfaces = np.zeros((height, width), np.uint8)
        colours, depths = [np.zeros(3)], [np.inf]
        horizon = random.uniform(0.45, 0.6)
        for row, depth in enumerate(DEPTHS_KM * random.lognormal(0, 0.15)):
            left = 0
            while left < width:
                right = left + int(random.integers(12, 26) * (1 + row / 4))
                top = int(height * (horizon + 0.09 * row - random.uniform(0, 0.2)))
                wall = self._surfaces[top:, left:right]
                wall[:] = len(colours)
                wall[2 :: 3 + row, 1 :: 2 + row] = len(colours) + 1  # windows
                colour = random.uniform(0.04, 0.3) * random.lognormal(0, 0.2, 3)
                colours += [colour, colour / 4]
                depths += [depth, depth]
                left = right
        self._colours, self._depths_km = np.array(colours), np.array(depths)

    def photo(self, pm25: float, humidity: float, frame: int, light: Light = STEADY) -> bytes:
        """A JPEG, by the haze equation: scene × t + airlight × (1 − t)."""
        random = np.random.default_rng([self._seed, frame])
        swelling = (1 - min(humidity, 95) / 100) ** -0.3
        extinction = EXTINCTION_PER_MICROGRAM * (max(pm25, 0) + OFFSET) * swelling
        extinction *= np.exp(light.murk)
        exposure = self._tint * random.lognormal(0, light.unsteadiness)
        exposure *= random.lognormal(0, light.unsteadiness / 8, 3)  # white balance

        def seen(colours: Array, km: Array) -> Array:
            clear = np.exp(-extinction * km)[..., None]
            linear = (colours * clear + AIRLIGHT * (1 - clear)) * exposure
            return np.asarray(255 * linear.clip(0, 1) ** (1 / self._gamma), np.uint8)

        # The sky is a thin layer of haze, which is longest towards the horizon.
        patches = random.normal(0, 0.1 + light.cloud / 4, (SKY_ROWS, SKY_COLUMNS, 1))
        cover = (light.cloud + patches).clip(0, 1)
        slant_km = np.linspace(1, 9, SKY_ROWS)[:, None]
        sky = Image.fromarray(seen(CLEAR_SKY + cover * (CLOUD - CLEAR_SKY), slant_km))
        picture = sky.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR)

        top, left = random.integers(2 * SHAKE + 1, size=2)
        surfaces = self._surfaces[top : top + HEIGHT, left : left + WIDTH]
        sunlight = (1.15 - 0.4 * light.cloud) * random.lognormal(0, 0.05, (len(self._colours), 1))
        ground = Image.fromarray(surfaces)
        ground.putpalette(seen(self._colours * sunlight, self._depths_km).tobytes())
        picture.paste(ground.convert("RGB"), mask=Image.fromarray(surfaces > 0))
        return _jpeg(np.asarray(picture), random)


def _jpeg(pixels: Array, random: np.random.Generator) -> bytes:
    top, left = random.integers((HEIGHT, WIDTH))
    grainy = (pixels + GRAIN[top : top + HEIGHT, left : left + WIDTH]).clip(0, 255)
    file = io.BytesIO()
    Image.fromarray(grainy.astype(np.uint8)).save(file, "JPEG", quality=88)
    return file.getvalue()
