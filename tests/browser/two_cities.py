"""Two replayed cities with different air, behind a website with no other service."""

import json

import numpy as np
import shapely

from hazegrid.cityfiles.districts import read_districts
from hazegrid.domain.series import DAY, SeriesDay
from hazegrid.domain.status import FLAGS, StationStatus
from hazegrid.storage.districts import save_districts
from hazegrid.storage.history import History
from hazegrid.storage.regions import save_region
from hazegrid.storage.status import save_series_day, save_stations
from tests.api.maps import hour_map
from tests.support.cities import BETWEEN, EAST, MIDDLE, WEST, at, town

BEIJING = town("beijing", alerts=[{"name": "School", "above": 75, **BETWEEN}])
LONDON = town(
    "london", title="Greater London", timezone="Europe/London", scale="eu-2024",
    bbox=(-0.2, 51.45, 0.0, 51.55),
)  # fmt: skip
IN_LONDON = {"lat": 51.5, "lon": -0.1}
FIRST, PEAK, NOW = -240, -20, 12  # the hours of Beijing's maps; the last is 08:00 on 2 March there
SMOG, PEAK_SMOG, LONDONS_AIR = 160, 400, 12
RISE = 40  # from the west of Beijing's map to its east
WESTERN, EASTERN = "Łagiewniki", "朝阳区"


def beijing_map(hour, **options):
    columns = np.arange(BEIJING.cells.count) % BEIJING.cells.columns
    level = PEAK_SMOG if hour == PEAK else SMOG
    return hour_map(BEIJING, hour, level + RISE * columns / columns.max(), **options)


def fill(site):
    """`site` is Beijing's."""
    save_region(site.store, LONDON)
    History(site.store, LONDON.name).write(hour_map(LONDON, NOW, LONDONS_AIR))
    for hour in range(FIRST, NOW):
        History(site.store, BEIJING.name).write(beijing_map(hour))
    site.publish(beijing_map(NOW))
    _save_districts(site.store)
    _save_readings(site.store)
    site.http = site.replica()
    return site


def _save_districts(store):
    halves = {WESTERN: (116.3, 116.4), EASTERN: (116.4, 116.5)}
    features = [
        {
            "properties": {"name": name},
            "geometry": shapely.box(w, 39.85, e, 39.95).__geo_interface__,
        }
        for name, (w, e) in halves.items()
    ]
    geojson = json.dumps({"type": "FeatureCollection", "features": features}).encode()
    save_districts(store, BEIJING, read_districts(geojson, BEIJING.cells, "name"))


def station(place, **fields):
    usual = {"name": f"{place['station_id'].title()} Park", "time": at(NOW), "pm25": SMOG}
    return StationStatus(**place, kind="reference", **usual | fields)


def _save_readings(store):
    """An hour before now, the western station read clean air, and the eastern one was flagged."""
    places = WEST, MIDDLE, EAST
    save_stations(store, BEIJING.name, [*map(station, places)])
    for hour, pm25, flag in ((NOW - 1, 20, FLAGS.index("spike") + 1), (NOW, SMOG, 0)):
        day, of_day = divmod(BEIJING.hour_of(at(hour)), DAY)  # they lie in two UTC days
        values, flags = np.full((3, DAY), np.nan, np.float32), np.zeros((3, DAY), np.uint8)
        values[:, of_day], flags[2, of_day] = (pm25, SMOG, SMOG), flag
        ids, used = [each["station_id"] for each in places], np.where(flags, np.nan, values)
        series = SeriesDay(day=day, stations=ids, pm25=values, corrected=used, flags=flags)
        save_series_day(store, BEIJING.name, series)
