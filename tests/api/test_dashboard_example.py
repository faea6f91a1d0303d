import sys
from pathlib import Path

import pytest

from hazegrid.runtime.bus import Envelope
from hazegrid.runtime.kafka.bus import KafkaBus
from hazegrid.runtime.kafka.topics import Cluster
from tests.api.maps import hour_map, tiles_of
from tests.support.cities import town
from tests.support.processes import eventually, running

EXAMPLE = Path(__file__).parents[2] / "examples/dashboard.py"


@pytest.mark.kafka
def test_it_shows_each_new_map_once_and_never_stale_or_disputed_air_as_clean(brokers, tmp_path):
    region, log = town(), tmp_path / "dashboard.log"
    maps = [
        hour_map(region, 0, 80, revision=2),
        hour_map(region, 0, 70),
        hour_map(region, -1, 60, revision=3),
        hour_map(region, 1, 5, age=4),
        hour_map(region, 2, 5, dispute=2),
    ]
    with KafkaBus(Cluster(brokers, "example.", partitions=1)) as bus:
        bus.publish([Envelope.of(tile) for each in maps for tile in tiles_of(region, each)])
    with running([sys.executable, EXAMPLE, brokers, "example.hazegrid.inference"], log):
        eventually(lambda: log.read_text().count(" stale\n") >= 3)
    assert [line for line in log.read_text().splitlines() if line.startswith("town")] == [
        "town 2025-03-01T12:00:00Z: up to 80.0 µg/m³, 0 disputed, 0 stale",
        f"town 2025-03-01T13:00:00Z: no sure value, 0 disputed, {region.cells.count} stale",
        f"town 2025-03-01T14:00:00Z: no sure value, {region.cells.count} disputed, 0 stale",
    ]
