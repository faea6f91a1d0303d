"""A live city with a photo model, at whichever longitude it is noon right now."""

from datetime import UTC, datetime, timedelta

import numpy as np

from tests.support.cities import town, write_city, write_table
from tests.support.photos import CAMERAS


def write_sunlit_city(folder, size_degrees=0.5):
    """Returns the place of its camera, half a kilometre from a station but in another cell."""
    now = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    west = float(np.clip(15 * (12 - now.hour), -175, 175))
    region = town(timezone="UTC", bbox=(west, 0, west + size_degrees, size_degrees))
    stations = [{"station_id": n, "lat": 0.089, "lon": west + 0.1 + n / 10} for n in range(3)]
    place = {"lat": 0.094, "lon": west + 0.1}
    random, readings, photos = np.random.default_rng(0), [], []
    folder.mkdir()
    for ago in range(4 * 24 + 4, 0, -1):
        time, pm25 = (now - timedelta(hours=ago)).isoformat(), round(random.lognormal(3.5, 0.6))
        readings += [{"station_id": n, "time": time, "pm25": pm25 + n} for n in range(3)]
        if ago > 12 and (ago + 4) % 24 <= 8:
            (folder / f"{ago}.jpg").write_bytes(CAMERAS[0].photo(pm25, 50, ago))
            photos += [{"file": f"{ago}.jpg", "time": time, **place, "device_id": "webcam"}]
    write_table(folder / "photos.csv", photos)
    write_city(folder, region, stations, readings)
    return place
