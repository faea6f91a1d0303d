"""Pictures for the tests: drawn here, or read from the shared data where that exists."""

import csv
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from hazegrid.photo.examination import examine

PHOTOS = Path(__file__).parents[3] / "shared" / "data" / "photos"
needs_photos = pytest.mark.skipif(not PHOTOS.is_dir(), reason=f"no photos at {PHOTOS}")


def index(name):
    with (PHOTOS / name / "index.csv").open() as rows:
        return [row | {"path": PHOTOS / name / row["file"]} for row in csv.DictReader(rows)]


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB"))


def encoded(rgb, kind="JPEG", **options):
    stream = BytesIO()
    image = rgb if isinstance(rgb, Image.Image) else Image.fromarray(rgb)
    image.save(stream, kind, **({"quality": 90} | options))
    return stream.getvalue()


def code(rgb):
    refusal = examine(encoded(rgb)).refusal
    return refusal and refusal.code


def skyline(seed=0, size=(400, 300)):
    """A grainy city under a blue sky, and the true mask of that sky."""
    rng = np.random.default_rng(seed)
    width, height = size
    down = np.linspace(0, 1, height)[:, None, None]
    scene = np.tile((95, 150, 225) + down * (150, 95, 20), (1, width, 1))
    sky = np.ones((height, width), bool)
    for roof in np.sort(rng.uniform(0.3, 0.95, 90)):
        left = rng.integers(-10, width)
        block = np.s_[int(roof * height) :, max(left, 0) : left + rng.integers(12, width // 6)]
        scene[block], sky[block] = rng.uniform(25, 130) + rng.uniform(-12, 12, 3), False
    scene[~sky & (np.arange(height)[:, None] % 8 < 3) & (np.arange(width) % 7 < 3)] *= 0.4
    return np.round(scene + rng.normal(0, 1.5, scene.shape)).clip(0, 255).astype(np.uint8), sky


def to_light(rgb):
    coded = rgb / 255
    return np.where(coded <= 0.04045, coded / 12.92, ((coded + 0.055) / 1.055) ** 2.4)


def hazed(rgb, transmission, airlight=(0.6, 0.58, 0.52), receding=False):
    """The paper's Equation 1, I = J t + A (1 - t). If `receding`, higher rows are farther."""
    distance = np.linspace(2, 0.4, len(rgb))[:, None, None] if receding else 1
    t = transmission**distance
    light = to_light(rgb) * t + np.array(airlight) * (1 - t)
    coded = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return np.round(255 * coded).astype(np.uint8)


def held_by_hand(rgb, rng):
    """Shifted by up to 4% of the frame, turned by up to 2° and zoomed by up to 6%."""
    height, width = rgb.shape[:2]
    turn, zoom = rng.uniform(-2, 2), rng.uniform(1, 1.06)
    move = cv2.getRotationMatrix2D((width / 2, height / 2), turn, zoom)
    move[:, 2] += rng.uniform(-0.04, 0.04, 2) * (width, height)
    return cv2.warpAffine(rgb, move, (width, height), borderMode=cv2.BORDER_REFLECT)


def copied(rgb, scale, quality):
    size = round(rgb.shape[1] * scale), round(rgb.shape[0] * scale)
    return encoded(Image.fromarray(rgb).resize(size, Image.Resampling.LANCZOS), quality=quality)


def difference(a, b):
    first, second = (np.frombuffer(photo.likeness, np.uint8).astype(int) for photo in (a, b))
    return np.abs(first - second).mean()


def cosine(a, b):
    first, second = (np.frombuffer(photo.view, np.int8).astype(float) for photo in (a, b))
    return first @ second / max(np.linalg.norm(first) * np.linalg.norm(second), 1)


def exif(time=None, offset=None, lat=None, lon=None, orientation=None):
    """`lat` and `lon` are a hemisphere's letter, then degrees, minutes and seconds."""
    tags = Image.Exif()
    for number, value in ((0x9003, time), (0x9011, offset)):
        if value:
            tags.get_ifd(0x8769)[number] = value
    for number, value in ((1, lat), (3, lon)):
        if value:
            tags.get_ifd(0x8825).update({number: value[0], number + 1: value[1:]})
    if orientation:
        tags[0x0112] = orientation
    return tags.tobytes()


def stored(upright, orientation):
    """As a camera held that way would store it, by the EXIF standard's table."""
    turned = upright.swapaxes(0, 1)
    return [
        upright, upright[:, ::-1], upright[::-1, ::-1], upright[::-1],
        turned, turned[::-1], turned[::-1, ::-1], turned[:, ::-1],
    ][orientation - 1]  # fmt: skip


def orientation_spread(upright, kind="JPEG", **options):
    """The widest relative range of any feature over the eight orientations."""
    files = [
        encoded(stored(upright, n), kind, exif=exif(orientation=n), **options) for n in range(1, 9)
    ]
    values = np.array([list(examine(data).features.values()) for data in files])
    return (np.ptp(values, axis=0) / np.abs(values).min(axis=0)).max()
