"""Renders simulated photos of a skyline, as seen through haze by an imperfect camera."""

import io
from typing import NamedTuple

import numpy as np
from PIL import Image

from hazegrid.domain.arrays import LOG_OFFSET, Array

WIDTH, HEIGHT = 240, 180
SHAKE = 3  # the greatest shift of the frame between photos, in pixels either way
# The distances of the rows of buildings. They vary widely, so that some row is partly faded.
DEPTHS_KM = np.array([10.0, 4.0, 1.5, 0.5, 0.15])
EXTINCTION_PER_MICROGRAM = 0.004  # per km
CLEAR_SKY = np.array([0.16, 0.33, 0.72])
CLOUD = np.array([0.60, 0.62, 0.66])
AIRLIGHT = np.array([0.66, 0.67, 0.69])
MAX_HUMIDITY = 95  # in percent; particles stop swelling here
SKY_ROWS, SKY_COLUMNS = 9, 8
GRAIN = np.random.default_rng(0).normal(0, 1.5, (2 * HEIGHT, 2 * WIDTH, 1)).round().astype(np.int16)


class Lighting(NamedTuple):
    """The conditions other than PM2.5 and humidity that affect a photo."""

    cloud: float = 0.0  # the share of the sky
    haze_error: float = 0.0  # the log of the haze along the line of sight, over that at the camera
    exposure_noise: float = 0.1  # the standard deviation of the log of the exposure


STEADY = Lighting()  # far easier conditions than any real day gives


class Camera:
    """One phone at one window. The seed fixes the skyline, and the camera's tint and gamma.

    The frame shifts a little between photos, unless the camera `is_fixed`.
    """

    def __init__(self, seed: int, is_fixed: bool = False) -> None:
        self._is_fixed = is_fixed
        self._seed, random = seed, np.random.default_rng(seed)
        self._tint = random.lognormal(0, 0.04, 3) * random.lognormal(0, 0.08)
        self._gamma = random.uniform(2.0, 2.4)
        # Each pixel holds the index of its surface, so haze is computed per surface, not per pixel.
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

    def photo(self, pm25: float, humidity: float, frame: int, light: Lighting = STEADY) -> bytes:
        """Returns a JPEG of the view, for PM2.5 in µg/m³ and relative humidity in percent.

        It follows the haze equation, scene × t + airlight × (1 − t), where t is the transmission.
        `frame` seeds the noise.
        """
        random = np.random.default_rng([self._seed, frame])
        swelling = (1 - min(humidity, MAX_HUMIDITY) / 100) ** -0.3
        extinction = EXTINCTION_PER_MICROGRAM * (max(pm25, 0) + LOG_OFFSET) * swelling
        extinction *= np.exp(light.haze_error)
        exposure = self._tint * random.lognormal(0, light.exposure_noise)
        exposure *= random.lognormal(0, light.exposure_noise / 8, 3)  # white balance

        def seen(colours: Array, km: Array) -> Array:
            transmission = np.exp(-extinction * km)[..., None]
            linear = (colours * transmission + AIRLIGHT * (1 - transmission)) * exposure
            return np.asarray(255 * linear.clip(0, 1) ** (1 / self._gamma), np.uint8)

        # The sky is seen through a thin layer of haze, and the path is longest near the horizon.
        patches = random.normal(0, 0.1 + light.cloud / 4, (SKY_ROWS, SKY_COLUMNS, 1))
        cover = (light.cloud + patches).clip(0, 1)
        slant_km = np.linspace(1, 9, SKY_ROWS)[:, None]
        sky = Image.fromarray(seen(CLEAR_SKY + cover * (CLOUD - CLEAR_SKY), slant_km))
        picture = sky.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR)

        top, left = random.integers(2 * SHAKE + 1, size=2) * (not self._is_fixed)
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
