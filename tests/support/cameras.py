"""A simulated fixed camera, and a town whose only station it has learned to read."""

import io
from datetime import timedelta

import cv2
import numpy as np
from PIL import Image

from hazegrid.tools.simulator.photos import Camera, Lighting
from tests.support.cities import MIDDLE, at, reading, town
from tests.support.photos import post
from tests.support.pipeline import Pipeline

TOWN = town(timezone="UTC", bbox=(116.3, 39.85, 116.5, 39.95))
ROOF = {"lat": 39.934, "lon": 116.40}  # 450 m from the station
FAR = {"lat": 39.86, "lon": 116.31}
DAYLIGHT = range(12, 21)  # as hours of `at`; they are 08:00 to 16:00 in Beijing
DAYS = 6
NOW = DAYS * 24 + 16  # a noon, when the station has been silent for 16 hours


def frame(pm25, number, scene=0, humidity=50):
    """A JPEG with a banner, whose clock differs in every frame."""
    light = Lighting(cloud=np.random.default_rng(number).random(), exposure_noise=0.2)
    rgb = np.array(
        Image.open(io.BytesIO(Camera(scene, is_fixed=True).photo(pm25, humidity, number, light)))
    )
    return stamped(rgb, number)


def stamped(rgb, number):
    rgb = rgb.copy()
    rgb[:15] = 0
    cv2.putText(rgb, f"CAM {number}", (4, 11), cv2.FONT_HERSHEY_SIMPLEX, 0.35, (255,) * 3)
    Image.fromarray(rgb).save(file := io.BytesIO(), "JPEG", quality=92)
    return file.getvalue()


def send(pipeline, data, hours, name="roof", place=ROOF):
    return post(pipeline, data, name, camera=True, region="town", time=at(hours), **place)


def true_air(hour):
    return round(float(40 * np.exp(0.7 * np.sin(hour / 5.3) + 0.4 * np.sin(hour / 23))), 1)


def taught(folder, shown=true_air, place=ROOF, humidity=50):
    """A live pipeline at `NOW`. The camera has seen `shown(hour)` on each of the days before."""
    pipeline = Pipeline(folder, TOWN, at(0), live=False, cells=[0])
    pipeline.send(stations=[MIDDLE])
    for hour in range(NOW):
        if hour <= DAYS * 24:
            pipeline.send(readings=[reading("middle", hour, true_air(hour))])
        if humidity:
            pipeline.send(weather=[{"time": at(hour).isoformat(), **ROOF, "humidity": humidity}])
        if hour < DAYS * 24 and hour % 24 in DAYLIGHT:
            send(pipeline, frame(shown(hour), hour), hour + 0.5, place=place)
        pipeline.tick(at(hour + 1))
    pipeline.live, pipeline.cells = True, None
    pipeline.tick(at(NOW) + timedelta(minutes=1))
    return pipeline
