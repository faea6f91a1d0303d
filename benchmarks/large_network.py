"""An hour's map of 10,000 simulated sensors and 250,000 cells, against PyKrige and nna-methods.

Arguments: [peers | growth] [SEED]

Hazegrid's time runs from the raw batches to the encoded tiles, through every service but `api`. It
includes validation, screening, training rows, the forest and the intervals. The peers only
interpolate, and are spared the broken sensors. Times are CPU time on one thread.
"""

import gc
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from nna_methods import NNA
from pykrige.ok import OrdinaryKriging

from benchmarks.clock import timed
from benchmarks.targets import at_least, at_most, parts, report
from hazegrid.messages.topics import Topic
from hazegrid.runtime.bus import Envelope
from hazegrid.runtime.memory import free_lazily
from tests.support.cities import NOON
from tests.support.large_network import LargeNetwork
from tests.support.pipeline import Pipeline

SENSORS, SIDE_KM = 10_000, 500
WARM_UP_HOURS, ROUNDS, LATE_HOURS = 30, 3, 6
WINDOW = 16  # stations in PyKrige's moving window; more would be slower
FITTED_SENSORS = 2000  # its variogram is fitted to these beforehand, off the clock


class Trained:
    """The services, once they have a forest for a network that has this share of the full size."""

    def __init__(self, share, seed):
        self.network = LargeNetwork(round(SENSORS * share), round(SIDE_KM * share**0.5), seed)
        self.region, self._folder = self.network.region, tempfile.TemporaryDirectory()
        self.pipeline = Pipeline(Path(self._folder.name), self.region, NOON, live=False, cells=[0])
        self.network.send(self.pipeline, "stations", self.network.stations())
        self.hour = (first := self.region.hour_of(NOON)) + WARM_UP_HOURS
        self.network.play(self.pipeline, range(first, self.hour))
        self.pipeline.cells = None

    def map_next_hour(self):
        """Returns the seconds that it took."""
        batches = self.network.batches("readings", self.network.readings(self.hour))
        envelopes = [Envelope(Topic.INGEST, self.region.name, each) for each in batches]
        pipeline, self.hour = self.pipeline, self.hour + 1
        pipeline.log = {topic: [] for topic in Topic}
        sending = sum(timed(pipeline.publish, each)[0] for each in envelopes)
        return sending + timed(pipeline.tick, self.region.start_of(self.hour))[0]

    def revise(self, station):
        """Returns the seconds that one late reading takes live, and the tiles that it revises."""
        pipeline, hour = self.pipeline, self.hour - LATE_HOURS
        pipeline.live = True
        pipeline.tick(now := self.region.start_of(self.hour))
        late = self.network.readings(hour)[station]
        pipeline.log = {topic: [] for topic in Topic}
        sending, _ = timed(lambda: pipeline.send(readings=[late | {"pm25": late["pm25"] * 1.3}]))
        return sending + timed(pipeline.tick, now)[0], len(pipeline.log[Topic.INFERENCE])


trained = cache(Trained)


def by_pykrige(km, pm25, centres):
    """The seconds, and the map."""
    some = slice(FITTED_SENSORS)
    fitted = OrdinaryKriging(*km[some].T, pm25[some], "exponential", weight=True, nlags=30)
    partial_sill, reach, nugget = fitted.variogram_model_parameters
    variogram = {"psill": partial_sill, "range": reach, "nugget": nugget}

    def interpolate():
        model = OrdinaryKriging(*km.T, pm25, "exponential", variogram)
        return model.execute("points", *centres.T, backend="C", n_closest_points=WINDOW)[0]

    return timed(interpolate)


def by_voronoi(km, pm25, centres):
    np.in1d = np.isin  # nna-methods 0.6 uses this name, which NumPy has dropped

    def interpolate():
        (model := NNA(method="voronoi", k=30)).fit(km, pm25)
        return model.predict(centres)

    return timed(interpolate)


def peers(seed=0):
    ours = trained(1, int(seed))
    network, cells = ours.network, ours.region.cells
    ours.map_next_hour()
    tiles = [*ours.pipeline.tiles(ours.region.start_of(hour := ours.hour - 1))]
    assert {tile.method for tile in tiles} == {"forest"}
    numbers, pm25, low, high = (
        np.concatenate([getattr(tile, name) for tile in tiles])
        for name in ("cells", "pm25", "low", "high")
    )
    assert len(numbers) == cells.count == SIDE_KM**2
    truth = network.air(hour, centres := cells.centres_km(numbers))
    error, held = abs(pm25 - truth).mean(), np.mean((low <= truth) & (truth <= high))
    print(f"       The 90% interval holds {held:.1%} of the cells' true values")
    readings = network.measured(hour)
    clean = np.isfinite(readings) & ~network.broken
    for name, peer, target in (("PyKrige", by_pykrige, 10), ("nna-methods", by_voronoi, 2)):
        rounds = [
            (ours.map_next_hour(), *peer(network.km[clean], readings[clean], centres))
            for _ in range(ROUNDS)
        ]  # in turns, so that a busy spell slows both
        (seconds, theirs), estimates = np.median([r[:2] for r in rounds], axis=0), rounds[0][2]
        note = f"{seconds:.2f} s against {theirs:.1f}"
        yield at_least(f"Speed over {name}'s", theirs / seconds, target, note=note)
        note = f"{error:.2f} µg/m³ against {(their_error := abs(estimates - truth).mean()):.2f}"
        yield at_most(f"Error over {name}'s", error / their_error, 1, note=note)


def growth(seed=0):
    """The smaller network has the same density, and so a tenth of the cells too."""
    both = [trained(share, int(seed)) for share in (0.1, 1)]
    few, many = np.median([[each.map_next_hour() for each in both] for _ in range(ROUNDS)], axis=0)
    note = f"{many:.2f} s against {few:.2f}"
    yield at_most("An hour's map, with ten times the sensors", many / few, 12, note=note)
    revisions = [[each.revise(station) for each in both] for station in range(ROUNDS)]
    (few, _), (many, tiles) = np.median(revisions, axis=0)
    note = f"{many:.2f} s against {few:.2f}, and {tiles:.0f} tiles of {LATE_HOURS + 1} maps"
    yield at_most("A late reading, with ten times the sensors", many / few, 12, note=note)


if __name__ == "__main__":
    free_lazily()  # these two are as in a service's own process
    gc.freeze()
    report(parts(peers, growth))
