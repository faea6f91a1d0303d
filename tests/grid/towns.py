"""A made-up town played hour by hour through the real services, with an alert at one place."""

import numpy as np

from hazegrid.messages.public import Estimates
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.api.service import HistoryWriter
from hazegrid.storage.regions import save_region
from tests.api.maps import Memory
from tests.grid.networks import WIDE, degrees
from tests.support.cities import at, reading
from tests.support.pipeline import Pipeline

ABOVE = 75


def air(hours, stations, level=20, seed=0):
    """[hour, station]: it swells and eases by a fifth, and each station has a little noise."""
    swell = np.exp(0.2 * np.sin(np.arange(hours)[:, None] / 3 + seed))
    return (
        level * swell * np.random.default_rng(seed).lognormal(0, 0.05, (hours, stations))
    ).round(1)


class Town:
    """Only the cells of the `watched` places, in km, are estimated. The alert is at the first."""

    def __init__(self, folder, km, watched, low_cost=(), live=True):
        self.places, self.hours = [degrees(each) for each in np.array(watched, float)], 0
        alerts = [{"name": "school", "above": ABOVE, **self.places[0]}]
        self.region = type(WIDE)(**WIDE.model_dump() | {"alerts": alerts})
        cells = sorted({self.region.cells.at(**place) for place in self.places})
        self.pipeline = Pipeline(folder, self.region, at(0), live=live, cells=cells)
        self.pipeline.paused = {Topic.REBUILD}
        kinds = ("low-cost" if n in low_cost else "reference" for n in range(len(km)))
        self.pipeline.send(
            stations=[
                {"station_id": str(number), "kind": kind, **degrees(np.array(place, float))}
                for number, (place, kind) in enumerate(zip(km, kinds, strict=True))
            ]
        )

    def readings(self, values, **fields):
        """Of the next hour. Each of `fields` has a value for each station."""
        own = [{name: column[n] for name, column in fields.items()} for n in range(len(values))]
        reported = np.flatnonzero(np.isfinite(values))
        return [reading(str(n), self.hours, values[n], **own[n]) for n in reported]

    def play(self, table, weather=None, **fields):
        """Returns each hour's estimates at the watched places, as first issued."""
        estimates = []
        for values in table:
            sky = [{"time": at(self.hours).isoformat(), **self.places[0], **(weather or {})}]
            records = {"readings": self.readings(values, **fields), "weather": sky * bool(weather)}
            if not self.pipeline.live:
                self.pipeline.send(**records)
            self.pipeline.tick(at(self.hours + 1))
            if self.pipeline.live:  # an hour's readings come once it has closed
                self.pipeline.send(**records)
            estimates.append(self.estimates(self.hours))
            self.hours += 1
        return estimates

    def estimates(self, hour):
        return [self.pipeline.estimate(at(hour), place) for place in self.places]

    def alerts(self):
        save_region(store := Memory(), self.region)
        archive, tiles = HistoryWriter(store), self.pipeline.log[Topic.INFERENCE]
        outputs = (archive.handle(Estimates.model_validate_json(each.value)) for each in tiles)
        return [each.state for batch in outputs for each in batch if each.type == "alert"]
