"""Tiny cities to evaluate."""

import numpy as np

from hazegrid.cityfiles.city import City
from hazegrid.cityfiles.city_file import read_region
from hazegrid.storage.store import FolderStore
from hazegrid.tools.evaluation.map.recording import Recorder
from tests.support.cities import at, reading, town, write_city


def town_tables(count, hours, top=60):
    """Stations, readings and weather: a wave in time, a slope in space, and noise."""
    random = np.random.default_rng(1)
    places = random.uniform((39.86, 116.31), (39.94, 116.49), (count, 2)).round(4).tolist()
    stations = [{"station_id": f"s{n}", "lat": p[0], "lon": p[1]} for n, p in enumerate(places)]
    readings, weather = [], []
    for hour in range(hours):
        air = top * (0.55 + 0.4 * np.sin(hour / 7))
        for each in stations:
            local = np.exp(3 * (each["lon"] - 116.4) * np.cos(hour / 5) + random.normal(0, 0.1))
            readings.append(reading(each["station_id"], hour, round(air * local, 1)))
        humidity = round(random.uniform(30, 80))
        weather.append({"time": at(hour), "lat": 39.9, "lon": 116.4, "humidity": humidity})
    return stations, readings, weather


def write_town(folder, stations, readings, weather=(), **settings):
    return write_city(folder, town(**settings), stations, readings, weather)


def recorded(folder):
    city = City(folder, read_region(folder))
    recorder = Recorder(city, FolderStore(folder / "store"))
    list(recorder.record(city.hours))
    return recorder.recording
