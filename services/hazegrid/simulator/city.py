"""A made-up city whose true air is known: a swelling background, and plumes on a turning wind."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.region import Region

REGION = Region(
    name="demo",
    timezone="UTC",
    bbox=(-30.25, 29.82, -29.75, 30.18),  # mid-Atlantic, where it cannot pass for a real place
    scale="us-2024",
    simulated=True,
)
START = datetime(2025, 1, 6, tzinfo=UTC)
CHIMNEYS = 4
PUFF_HOURS = 10
SILENT_SHARE = 0.03


class SimulatedCity:
    """Any hour can be asked for in any order, and always gives the same answer."""

    def __init__(self, region: Region = REGION, stations: int = 24, seed: int = 0) -> None:
        self.region, self._seed = region, seed
        random = np.random.default_rng(seed)
        size = np.array(region.cells.size_km)
        self._chimneys = random.uniform(0.2, 0.8, (CHIMNEYS, 2)) * size
        self._phases = random.uniform(0, 2 * np.pi, (16, 3))
        # A golden-ratio lattice covers the box evenly, whatever the count.
        index = np.arange(stations) + 0.5
        lattice = np.column_stack([index / stations, index * 0.618 % 1])
        self.station_km = (0.06 + 0.88 * lattice + random.normal(0, 0.015, lattice.shape)) * size

    def truth(self, hour: int, km: Array) -> Array:
        """PM2.5 at positions given in km."""
        background = 14 * np.exp(0.55 * self._wave(0, hour, 60))
        ages = np.arange(0, PUFF_HOURS, 0.5)
        travelled = np.cumsum([0.5 * self._wind(hour - age) for age in ages], axis=0)
        width = 3.5 + 0.7 * ages
        pm25 = np.full(len(km), background)
        for number, chimney in enumerate(self._chimneys):
            output = 16 * np.exp(0.6 * self._wave(4 + number, hour - ages, 20))
            squared = ((km[:, None] - (chimney + travelled)) ** 2).sum(axis=2)
            pm25 += (output * (3.5 / width) ** 2 * np.exp(-squared / 2 / width**2)).sum(axis=1)
        return pm25

    def stations(self) -> list[dict[str, Any]]:
        return [
            {"station_id": f"S{number}", "name": f"Station {number}", **self._degrees(km)}
            for number, km in enumerate(self.station_km)
        ]

    def readings(self, hour: int) -> list[dict[str, Any]]:
        random = np.random.default_rng([self._seed, hour])
        values = self.truth(hour, self.station_km) * random.lognormal(0, 0.06, len(self.station_km))
        time = self.region.start_of(hour).isoformat()
        return [
            {"station_id": f"S{number}", "time": time, "pm25": round(value, 1)}
            for number, value in enumerate(values.tolist())
            if random.random() > SILENT_SHARE
        ]

    def weather(self, hour: int) -> list[dict[str, Any]]:
        east, north = self._wind(hour).tolist()
        humidity = float(np.clip(65 + 15 * self._wave(2, hour, 40), 10, 100))
        return [
            {
                "time": self.region.start_of(hour).isoformat(),
                **self._degrees(np.array(self.region.cells.size_km) / 2),
                "temperature": round(15 - 5 * float(np.cos((hour - 3) * np.pi / 12)), 1),
                "humidity": round(humidity),
                "pressure": round(1013 + 6 * float(self._wave(0, hour, 60)), 1),
                "wind_speed": round(float(np.hypot(east, north)) / 3.6, 2),
                "wind_direction": round(float(np.degrees(np.arctan2(-east, -north))) % 360),
                "condition": "cloudy" if humidity > 70 else "sunny",
            }
        ]

    def station_batches(self) -> Iterator[bytes]:
        yield self._batch("stations", stations=self.stations())

    def batches(self, hour: int) -> Iterator[bytes]:
        yield self._batch(str(hour), readings=self.readings(hour), weather=self.weather(hour))

    def _batch(self, label: str, **records: Any) -> bytes:
        return json.dumps(
            {"region": self.region.name, "id": f"simulated/{label}", **records}
        ).encode()

    def _wind(self, hour: float) -> Array:
        """In km an hour, east and north."""
        heading = hour * np.pi / 17 + self._wave(1, hour, 30)
        return np.asarray(
            (3 + self._wave(3, hour, 25) / 1.5) * np.sin([heading + np.pi / 2, heading])
        )

    def _wave(self, number: int, hours: float | Array, period: float) -> Array:
        """Smooth noise with a spread of about 1. Its three periods never line up."""
        speeds = 2 * np.pi / (period * np.array([0.43, 1, 2.71]))
        return np.asarray(
            0.8 * np.sin(np.multiply.outer(hours, speeds) + self._phases[number]).sum(-1)
        )

    def _degrees(self, km: Array) -> dict[str, float]:
        east, north = (km / self.region.cells.km_per_degree).tolist()
        west, south, _, _ = self.region.bbox
        return {"lat": round(south + north, 5), "lon": round(west + east, 5)}
