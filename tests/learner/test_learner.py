"""Algorithm 1, on a simulated city."""

import json

import numpy as np
import pytest
from prometheus_client import REGISTRY

from hazegrid.domain.scales import SCALES
from hazegrid.forest import Forest, fit
from hazegrid.formats.renaming import rename_at
from hazegrid.messages.learner import RebuildRequest
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.learner.calibration import ForestCalibration
from hazegrid.pipeline.learner.state import STATE
from hazegrid.pipeline.rebuild.service import Rebuild
from hazegrid.runtime.bus import Envelope
from hazegrid.storage.status import find_track_record
from hazegrid.tools.simulator.city import REGION, START, SimulatedCity
from tests.support.cities import STATIONS, all_read, at, town
from tests.support.pipeline import Pipeline

CITY = SimulatedCity()
FIRST = REGION.hour_of(START)
CELLS = list(range(0, REGION.cells.count, 37))


def started(folder, hours):
    pipeline = Pipeline(folder, REGION, START, live=False, cells=CELLS)
    pipeline.send(stations=CITY.stations())
    pipeline.play(CITY, range(FIRST, FIRST + hours))
    return pipeline


def column(pipeline, hour, name):
    tiles = list(pipeline.tiles(REGION.start_of(FIRST + hour)))[::-1]
    return np.concatenate([getattr(tile, name) for tile in tiles])


def metadata(pipeline, hour):
    return next(pipeline.tiles(REGION.start_of(FIRST + hour)))


def answer_rebuild(pipeline, tamper=lambda key: None):
    """Run the waiting request, and let the test at its snapshot before the learner sees it."""
    request = pipeline.log[Topic.REBUILD][-1]
    pipeline.paused = {Topic.LEARNER}
    pipeline.publish(request)
    tamper(json.loads(request.value)["snapshot"])
    pipeline.paused = set()
    pipeline.publish(pipeline.log[Topic.LEARNER].pop())


def test_the_prior_stands_in_until_the_first_forest(tmp_path):
    pipeline = started(tmp_path, 49)
    issued = [metadata(pipeline, hour) for hour in (23, 24, 48)]
    assert [(e.method, e.model_version, e.validated) for e in issued] == [
        ("prior", 0, False),
        ("forest", 1, False),
        ("forest", 2, True),
    ]


def test_annealing_is_tried_again_at_once_only_if_it_was_kept(tmp_path):
    pipeline = started(tmp_path, 23)
    pipeline.paused = {Topic.REBUILD}
    for day, kept in enumerate([True, False, False], 1):
        pipeline.play(CITY, range(FIRST + max(23, 24 * day - 24), FIRST + 24 * day))
        (answer,) = Rebuild(pipeline.store).handle(
            RebuildRequest.model_validate_json(pipeline.log[Topic.REBUILD][-1].value)
        )
        pipeline.publish(Envelope.of(answer.model_copy(update={"annealed": kept})))
    asked = [json.loads(each.value)["anneal"] for each in pipeline.log[Topic.REBUILD]]
    assert asked == [True, True, False]


def test_a_swap_pauses_nothing_and_loses_no_label(tmp_path):
    pipeline = started(tmp_path, 47)
    pipeline.paused = {Topic.REBUILD}
    pipeline.play(CITY, range(FIRST + 47, FIRST + 51))
    pipeline.restart()
    pipeline.play(CITY, range(FIRST + 51, FIRST + 54))
    assert metadata(pipeline, 53).model_version == 1
    answer_rebuild(pipeline)

    learner = pipeline.learner()
    rows = {each.hour - FIRST: len(each.truth) for each in pipeline.samples()}
    assert learner.state.model_version == 2
    assert learner.forest.rows_learned == sum(rows[hour] for hour in range(48, 54))
    assert len(learner.state.buffer.training_set().classes) == sum(rows.values())


def test_a_station_hour_trains_once_and_a_correction_waits_for_the_rebuild(tmp_path):
    pipeline = started(tmp_path, 30)
    before = pipeline.learner()
    corrected = CITY.readings(FIRST + 29)[0] | {"pm25": 400}
    pipeline.send(readings=[*CITY.readings(FIRST + 28), corrected])
    for envelope in pipeline.log[Topic.LEARNER][:]:  # as after a crash of the grid
        pipeline.publish(envelope)
    after = pipeline.learner()
    assert after.forest.snapshot() == before.forest.snapshot()
    old, new = (each.state.buffer.hours[FIRST + 29].labelled for each in (before, after))
    assert (len(new.classes), new.classes.max()) == (len(old.classes), 15)
    assert old.classes.max() < 15


@pytest.mark.parametrize("fault", ["damaged", "missing", "worse"])
def test_a_bad_snapshot_is_refused(tmp_path, fault, caplog):
    pipeline = started(tmp_path, 47)
    pipeline.paused = {Topic.REBUILD}
    pipeline.play(CITY, [FIRST + 47])
    rows = pipeline.learner().state.buffer.latest(48).rows

    def tamper(key):
        good = pipeline.store.get(key)
        wrong = fit(rows._replace(classes=rows.classes // 4), Forest.restore(good).settings, 0)
        pipeline.store.put(key, good[:-9] if fault == "damaged" else wrong.snapshot())
        if fault == "missing":
            pipeline.store.delete(key)

    answer_rebuild(pipeline, tamper)
    pipeline.play(CITY, range(FIRST + 48, FIRST + 73))
    assert "forest 2 refused" in caplog.text
    assert [metadata(pipeline, hour).model_version for hour in (48, 72)] == [1, 3]
    pipeline.restart()
    assert pipeline.store.names("regions/demo/rebuilds") == ["000003.forest", "000003.samples"]


def test_intervals_hold_in_cells_with_no_station(tmp_path):
    pipeline, held = started(tmp_path, 8 * 24), []
    for hour in range(3 * 24, 8 * 24):
        truth = CITY.truth(FIRST + hour, REGION.cells.centres_km(column(pipeline, hour, "cells")))
        held += [
            (column(pipeline, hour, "low") <= truth) & (truth <= column(pipeline, hour, "high"))
        ]
    assert 0.85 < np.mean(held) < 0.98


def test_the_forest_yields_to_the_prior_in_smoke_it_has_never_seen(tmp_path):
    pipeline = started(tmp_path, 30)
    pipeline.send(readings=[each | {"pm25": 1500} for each in CITY.readings(FIRST + 30)])
    pipeline.tick(REGION.start_of(FIRST + 31))
    assert column(pipeline, 30, "pm25") == pytest.approx(1500, rel=0.02)
    assert column(pipeline, 30, "low").max() < 800


@pytest.mark.parametrize("scale", SCALES)
def test_levels_and_their_probabilities_agree_on_every_scale(tmp_path, scale):
    pipeline = Pipeline(tmp_path, town(scale=scale), at(0))
    pipeline.send(stations=STATIONS, readings=all_read(-1, 2, 70, 400))
    (tile,) = pipeline.tiles(at(-1))
    assert (tile.level == SCALES[scale].level(tile.pm25)).all()
    assert {1, 6} <= set(tile.level)
    assert ((tile.low <= tile.pm25) & (tile.pm25 <= tile.high)).all()
    assert tile.level_probabilities.min() >= 0
    reached = np.pad(tile.level_probabilities.cumsum(axis=1), ((0, 0), (1, 0)))
    cells = np.arange(len(tile.cells))
    assert reached[:, -1] == pytest.approx(1)
    assert (reached[cells, tile.level - 1] < 0.52).all()  # the median lies in its level
    assert (reached[cells, tile.level] > 0.48).all()


def test_calibration_widens_what_has_been_too_narrow():
    calibration, wanted = ForestCalibration(), np.array([0.05, 0.5, 0.95])
    assert calibration.levels_for(wanted) == pytest.approx(wanted)
    calibration.add(np.random.default_rng(0).beta(0.5, 0.5, 4000), np.arange(3))
    assert calibration.levels_for(wanted) == pytest.approx([0.006, 0.5, 0.994], abs=0.003)


@pytest.mark.parametrize(("true_share", "weight"), [(-1, 0), (0, 0), (0.22, 0.4), (0.6, 1), (2, 1)])
def test_the_median_counts_only_as_far_as_it_does_no_harm(true_share, weight):
    calibration, medians = ForestCalibration(), np.random.default_rng(0).normal(0, 0.1, 500)
    calibration.add_errors(medians, true_share * medians)
    assert calibration.median_weight == pytest.approx(weight)

    for _ in range(60):  # a bad record fades
        calibration.add_errors(medians, medians)
    assert calibration.median_weight == 1


def test_a_forest_from_the_first_release_is_told_how_many_stations_taught_it(tmp_path):
    state = started(tmp_path, 25).learner().state
    saved = state.model_dump(mode="json")
    rename_at(saved, "buffer.hours.*", seen_stations="heard")
    rename_at(saved, "buffer", hours="pages")
    rename_at(saved, "", buffer="book", training_range="experience")
    del saved["experience"]["stations"], saved["calibration"]["errors"]
    upgraded = STATE.load(json.dumps(saved).encode())
    assert upgraded.training_range.stations == state.training_range.stations == len(CITY.stations())
    assert upgraded.calibration.median_weight == 1


def test_a_tile_stays_under_256_kb(tmp_path):
    pipeline = Pipeline(tmp_path, town(bbox=(114, 38, 119, 42)), at(0), live=False)
    pipeline.send(stations=STATIONS, readings=all_read(-1, 150.5, 1234.5, 90.1))
    assert max(len(envelope.value) for envelope in pipeline.log[Topic.INFERENCE]) < 256_000
    assert max(len(envelope.value) for envelope in pipeline.log[Topic.LEARNER]) < 1_000_000


def test_the_track_record_and_its_gauges_follow_the_held_out_labels(tmp_path):
    pipeline = started(tmp_path, 60)
    pipeline.restart()
    record = find_track_record(pipeline.store, REGION.name)
    assert (record.model_version, record.in_use_since) == (2, REGION.start_of(FIRST + 48))
    plain = [(s.kriged - s.truth)[~s.thinned] for s in pipeline.samples() if s.hour >= FIRST + 24]
    assert record.week.readings == sum(map(len, plain))
    assert record.week.interpolation_error == pytest.approx(abs(np.hstack(plain)).mean(), abs=0.01)
    assert 0.8 < record.week.inside < 0.98

    def gauge(name, **labels):
        return REGISTRY.get_sample_value(f"hazegrid_{name}", {"region": REGION.name, **labels})

    assert gauge("held_out_error", method="forest") == record.week.error
    assert (gauge("model_age_seconds"), gauge("silent_stations")) == (12 * 3600, 0)
    pipeline.tick(REGION.start_of(FIRST + 64))
    pipeline.hosts[Topic.GRID].checkpoint()
    assert gauge("silent_stations") == gauge("stations") == len(CITY.stations())
    pipeline.hosts[Topic.GRID].release()
    assert gauge("silent_stations") is None
