"""A city's records as batches for the ingest topic."""

import json
from collections.abc import Iterator

from hazegrid.domain.region import Region
from hazegrid.tools.simulator.phones import Phones
from hazegrid.tools.simulator.setting import Rows, Setting


def batch(region: Region, label: str, **records: Rows) -> bytes:
    return json.dumps({"region": region.name, "id": f"simulated/{label}", **records}).encode()


class Recording:
    """All but the photos, for a replay. An hour is one batch, so the crowd must be small."""

    def __init__(self, city: Setting, phones: Phones) -> None:
        self.region, self._city, self._phones = city.region, city, phones

    def station_batches(self) -> Iterator[bytes]:
        yield batch(self.region, "stations", stations=self._city.stations(), pois=self._city.pois())

    def batches(self, hour: int) -> Iterator[bytes]:
        yield batch(
            self.region,
            str(hour),
            readings=self._city.readings(hour),
            weather=self._city.weather(hour),
            traffic=self._city.traffic(hour),
            reports=self._phones.reports(hour),
        )
