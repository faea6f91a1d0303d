"""Screening and the sensors' corrections look back for days, so a repair reaches as far ahead."""

import numpy as np
import pytest

from hazegrid.domain.arrays import to_log
from hazegrid.domain.records import Reading
from hazegrid.messages.grid import ValidReading, ValidRecords
from hazegrid.messages.progress import Receipt
from hazegrid.runtime.bus import Envelope
from hazegrid.tools.simulator.city import REGION
from tests.past.playing import (
    CITY,
    FIRST,
    NAME,
    NOW,
    backfill,
    listed,
    played,
    started,
    stored,
    withdraw,
)

SENSORS = ("S1", "S2", "S3", "S4", "S6", "S7")
STATIONS = [s | {"kind": "low-cost"} if s["station_id"] in SENSORS else s for s in CITY.stations()]
HOURS = range(FIRST, NOW)
FROZEN_HOURS = 40  # of one value at a lone station, by which it is stuck


def readings(bad, gain):
    """The sensors read high, and so does one reference for a time; with no gain, it is silent."""

    def of(hour):
        gains = dict.fromkeys(SENSORS, 1.5) | {NAME: gain if hour in bad else 1}
        rows = ((each, gains.get(each["station_id"], 1)) for each in CITY.readings(hour))
        return [each | {"pm25": each["pm25"] * gain} for each, gain in rows if gain]

    return of


def used(pipeline):
    return pipeline.grid().readings.used(HOURS, len(STATIONS))


@pytest.mark.parametrize("bad", [HOURS[:14], HOURS[30:50]], ids=["archived", "live"])
def test_a_withdrawn_reference_no_longer_shapes_the_corrections(tmp_path, monkeypatch, bad):
    monkeypatch.setattr("hazegrid.pipeline.grid.past.timeline.RECENT_HOURS", 3)  # of many more
    region = played(tmp_path / "faulty", HOURS, readings(bad, 2), STATIONS)
    clean = played(tmp_path / "clean", HOURS, readings(bad, 0), STATIONS)
    moved = np.nanmax(abs(to_log(used(region)) - to_log(used(clean))), axis=1) > 0.06
    revisions = {
        hour: stored(region, hour).metadata.revision for hour in np.array(HOURS)[moved].tolist()
    }
    assert max(revisions) > bad.stop + 12

    withdraw(region, bad)
    region.mend()
    np.testing.assert_allclose(used(region), used(clean), rtol=1e-3)
    ours, theirs = (each.grid().prior_fits[NOW - 1 - (NOW - 1) % 6] for each in (region, clean))
    assert ours.nugget == pytest.approx(theirs.nugget, rel=1e-3)
    assert all(stored(region, hour).metadata.revision > was for hour, was in revisions.items())


def test_a_backfill_changes_the_flags_and_maps_of_the_hours_after_it(tmp_path):
    def stuck(hour):
        return [{"station_id": NAME, "time": REGION.start_of(hour).isoformat(), "pm25": 42}]

    hours = range(FIRST, FIRST + 20)
    region = played(tmp_path, hours, stuck)
    region.tick(REGION.start_of(hours.stop + 38))  # which archives the first ten
    assert not listed(region, hours, flagged=True)

    backfill(region, range(FIRST + 9 - FROZEN_HOURS, FIRST), stuck)
    region.mend()
    flags = [each.flag for each in listed(region, hours)]
    assert 0 < (sound := flags.count(None)) <= 8
    assert flags[sound:] == ["stuck"] * (20 - sound)
    for hour in hours:
        assert stored(region, hour).columns["measured"].any() == (hour < FIRST + sound)


def test_an_hour_is_screened_though_it_is_archived_in_the_middle_of_a_batch(tmp_path):
    region, hour = started(tmp_path, FIRST), FIRST - 48
    rows = [
        each | {"pm25": 999} if each["station_id"] == NAME else each for each in CITY.readings(hour)
    ]
    part = ValidRecords(
        region=REGION.name,
        receipt=Receipt(region=REGION.name, batch="long"),
        readings=[ValidReading.of(Reading(**each)) for each in rows],
        last_part=False,
    )
    region.publish(Envelope.of(part))
    region.tick(REGION.start_of(FIRST + 1))
    assert [each.flag for each in listed(region, range(hour, hour + 1))] == ["sentinel"]
