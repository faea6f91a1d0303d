"""A simulated network of any number of sensors, most of them in towns, under simulated air."""

import numpy as np

from hazegrid.domain.region import Region
from hazegrid.messages.batching import build_batches
from hazegrid.messages.topics import Topic
from hazegrid.runtime.bus import Envelope

# The air's log is a sum of random waves. A row has a scale in km, a spread and hours of life.
SCALES = np.array([(150, 0.35, 30), (30, 0.25, 12), (6, 0.12, 6)])
WAVES = 24  # of each scale
WIND_KM_PER_HOUR = np.array([4.0, 1.5])
SENSORS_PER_TOWN, TOWN_KM, RURAL_SHARE = 200, 7, 0.4
REFERENCE_SHARE, BROKEN_SHARE, SILENT_SHARE = 0.01, 0.02, 0.03


class LargeNetwork:
    """`count` stations in a square `side_km` wide. The references come last."""

    def __init__(self, count, side_km, seed=0, name="large"):
        random, degrees = np.random.default_rng(seed), (side_km - 0.3) / np.array([111.3, 110.58])
        bbox = (10, -degrees[1] / 2, 10 + degrees[0], degrees[1] / 2)
        self.region = Region(name=name, timezone="UTC", bbox=bbox, scale="us-2024")
        towns = random.uniform(0, side_km, (-(-count // SENSORS_PER_TOWN), 2))
        urban = random.choice(towns, count) + random.normal(0, TOWN_KM, (count, 2))
        is_rural = random.random((count, 1)) < RURAL_SHARE
        self.km = np.where(is_rural, random.uniform(0, side_km, (count, 2)), urban)
        self.reference = np.arange(count) >= count * (1 - REFERENCE_SHARE)
        self.broken = (random.random(count) < BROKEN_SHARE) & ~self.reference
        self._gains = np.where(self.reference, 1, random.lognormal(0, 0.1, count))
        km, self._spreads, hours = SCALES.repeat(WAVES, axis=0).T
        self._frequencies = random.normal(size=(2, len(km))) / km
        self._rates, self._phases = (
            random.normal(size=len(km)) / hours,
            random.uniform(0, 7, len(km)),
        )

    def air(self, hour, km):
        """The true PM2.5."""
        hour %= 10_000
        angles = (km - hour * WIND_KM_PER_HOUR) @ self._frequencies + hour * self._rates
        return 25 * np.exp(np.cos(angles + self._phases) @ self._spreads * np.sqrt(2 / WAVES))

    def measured(self, hour, minute=0):
        """Each station's reading, or NaN. A broken one reads in the thousands."""
        random, count = np.random.default_rng([hour, minute]), len(self.km)
        noise = random.lognormal(0, np.where(self.reference, 0.03, 0.08))
        pm25 = self.air(hour + minute / 60, self.km) * self._gains * noise
        pm25 = np.where(self.broken, random.uniform(2000, 4000, count), pm25).round(1)
        is_silent = np.random.default_rng(hour).random(count) < SILENT_SHARE
        return np.where(is_silent, np.nan, pm25)

    def stations(self):
        places = (self.km / self.region.cells.km_per_degree + self.region.bbox[:2]).round(5)
        kinds = np.where(self.reference, "reference", "low-cost").tolist()
        return [
            {"station_id": f"s{number}", "lat": lat, "lon": lon, "kind": kinds[number]}
            for number, (lon, lat) in enumerate(places.tolist())
        ]

    def readings(self, hour, minute=0):
        time = self.region.start_of(hour).replace(minute=minute).isoformat()
        values = enumerate(self.measured(hour, minute).tolist())
        return [{"station_id": f"s{n}", "time": time, "pm25": v} for n, v in values if v == v]

    def batches(self, kind, records, **header):
        tagged = ((kind, each) for each in records)
        return [batch for _, batch in build_batches(self.region.name, kind, tagged, **header)]

    def send(self, pipeline, kind, records):
        for batch in self.batches(kind, records):
            pipeline.publish(Envelope(Topic.INGEST, self.region.name, batch))

    def play(self, pipeline, hours):
        for hour in hours:
            self.send(pipeline, "readings", self.readings(hour))
            pipeline.tick(self.region.start_of(hour + 1))
