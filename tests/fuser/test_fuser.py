"""The fuser, through the real services."""

import json
from collections import defaultdict
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import REGISTRY

from hazegrid.cityfiles.city_file import read_region
from hazegrid.cityfiles.expert import read_experts_network
from hazegrid.domain.errors import UserError
from hazegrid.domain.quantiles import NORMAL_QUANTILES
from hazegrid.domain.region import HOUR
from hazegrid.domain.sources import SOURCES
from hazegrid.fusion import DiscreteNetwork, DiscreteNode
from hazegrid.fusion.interchange import write_network
from hazegrid.messages.fuser import (
    Cases,
    ForgetCases,
    Prediction,
    StartingNetwork,
    decode_fuser_input,
)
from hazegrid.messages.public import Estimates
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.fuser import network
from hazegrid.pipeline.fuser.estimates import messages_of
from hazegrid.runtime.bus import Envelope
from hazegrid.storage.status import find_fuser_report
from tests.support.cities import (
    BETWEEN,
    MIDDLE,
    STATIONS,
    all_read,
    at,
    read_table,
    town,
    write_excerpt,
)
from tests.support.pipeline import Pipeline

FAILS, RECOVERS, DAYS = 5, 8, 13


@pytest.fixture(scope="module")
def played(tmp_path_factory, beijing):
    """In real Beijing, two stations in three pass for low-cost, and are noise for three days."""
    folder, random = tmp_path_factory.mktemp("fuser"), np.random.default_rng(0)
    write_excerpt(beijing, folder / "city", "2014-09-01", "2014-09-15")
    stations, readings = (read_table(folder / f"city/{n}.csv") for n in ("stations", "readings"))
    region, hours = read_region(folder / "city"), defaultdict(list)
    for row in readings:
        if row["pm25"]:
            reading = {name: row[name] for name in ("station_id", "time", "pm25")}
            hours[datetime.fromisoformat(row["time"])].append(reading)
    cheap = {each["station_id"] for number, each in enumerate(stations) if number % 3}
    cells = list(range(0, region.cells.count, 701))
    pipeline = Pipeline(folder / "data", region, start := min(hours), live=False, cells=cells)
    kinds = {True: "low-cost", False: "reference"}
    pipeline.send(stations=[s | {"kind": kinds[s["station_id"] in cheap]} for s in stations])
    reports, noise = [], dict.fromkeys(sorted(cheap), 0)
    for day in range(DAYS):
        for time in (start + (24 * day + hour) * HOUR for hour in range(24)):
            # It wanders slowly, which is harder to catch than noise that leaps from hour to hour.
            noise = {name: 0.9 * was + random.normal(0, 0.3) for name, was in noise.items()}
            for reading in hours[time] if FAILS <= day < RECOVERS else ():
                if reading["station_id"] in cheap:
                    reading["pm25"] = round(55 * np.exp(noise[reading["station_id"]]))
            pipeline.send(readings=hours[time])
            pipeline.tick(time + HOUR)
        pipeline.restart()
        reports.append(find_fuser_report(pipeline.store, "beijing"))
    return pipeline, reports, hours[time + HOUR], cheap


def test_sensors_that_turn_to_noise_soon_stop_moving_the_map(played):
    tiles = [Estimates.model_validate_json(each.value) for each in played[0].log[Topic.INFERENCE]]
    moves = [abs(tile.sources[:, SOURCES.index("low_cost")] / (tile.pm25 + 10)) for tile in tiles]
    by_day = np.reshape([each.mean() for each in moves], (DAYS, 24)).mean(axis=1)
    assert by_day[RECOVERS - 1] < 0.7 * by_day[FAILS]
    assert {report.weights["low_cost"] for report in played[1]} == {1}  # each is weighed locally


def test_all_that_low_cost_sensors_do_to_the_prior_is_credited_to_them(played, tmp_path):
    def start(factor):
        twin, readings = played[0].copy(tmp_path / str(factor)), played[2]
        scaled = [r | {"pm25": factor * float(r["pm25"])} for r in readings]
        twin.send(
            readings=[
                s if s["station_id"] in played[3] else r
                for r, s in zip(readings, scaled, strict=True)
            ]
        )
        twin.tick(datetime.fromisoformat(readings[0]["time"]) + HOUR)
        told = map(decode_fuser_input, (each.value for each in twin.log[Topic.FUSER]))
        forecast = [each for each in told if isinstance(each, Prediction)][-1]
        return forecast.start, forecast.suggestions[:, SOURCES.index("low_cost")]

    (low_start, low_move), (high_start, high_move) = start(0.5), start(3)
    assert low_start == pytest.approx(high_start, abs=0.05)
    assert np.nanmedian(high_move - low_move) > 0.3


def test_each_change_of_the_blanket_is_listed_and_counted(played):
    report, members = played[1][-1], {"low_cost", "photos", "events"}
    for change in report.changes:
        assert change.entered != (change.source in members)
        members ^= {change.source}
    members -= {*report.without_data}
    assert (members, bool(report.changes)) == (set(report.blanket), True)
    assert {"photos", "events", "traffic"} <= {*report.without_data}
    assert {"prior", "forest", "low_cost"} <= {*report.in_use}
    for source in SOURCES:
        labels = {"region": "beijing", "source": source}
        assert REGISTRY.get_sample_value("hazegrid_in_blanket", labels) == (source in members)


def test_value_interval_levels_and_sources_agree(played):
    used = set()
    for envelope in played[0].log[Topic.INFERENCE][::7]:
        tile = Estimates.model_validate_json(envelope.value)
        assert tile.sources.sum(axis=1) == pytest.approx(tile.pm25)
        assert ((tile.low <= tile.pm25) & (tile.pm25 <= tile.high)).all()
        reached = np.pad(tile.level_probabilities.cumsum(axis=1), ((0, 0), (1, 0)))
        below, through = (reached[np.arange(len(reached)), tile.level - n] for n in (1, 0))
        assert below.max() <= 0.55  # the value is the median, but for rounding
        assert through.min() >= 0.45
        used |= json.loads(envelope.value)["sources"].keys()
    assert {"prior", "forest", "low_cost"} <= used


def cases_told(pipeline, time):
    told = map(decode_fuser_input, (each.value for each in pipeline.log[Topic.FUSER]))
    return [m for m in told if m.type == "cases" and m.hour == pipeline.region.hour_of(time)]


def test_a_case_is_told_once_and_its_suggestions_never_saw_its_label(played, tmp_path):
    pipeline, _, (own, *others), _ = played

    def cases(pm25):
        twin = pipeline.copy(tmp_path / str(pm25))
        twin.send(readings=[own | {"pm25": pm25}, *others])
        twin.tick((time := datetime.fromisoformat(own["time"])) + HOUR)
        twin.send(readings=[own | {"pm25": pm25 + 10}])  # a correction
        twin.tick(time + 4 * HOUR)
        (told,) = cases_told(twin, time)
        return told

    low, high = cases(4), cases(100)
    assert high.residuals[0] - low.residuals[0] == pytest.approx(np.log(5), abs=0.02)
    assert high.suggestions[0] == pytest.approx(low.suggestions[0], abs=0.01, nan_ok=True)


@pytest.mark.parametrize("fuser", [True, False])
def test_an_event_moves_its_cell_but_no_measured_one(tmp_path, fuser):
    pipeline = Pipeline(tmp_path, town(fuser=fuser), at(0.5))
    pipeline.send(stations=STATIONS, readings=all_read(0))
    seen = {"type": "smoke", "time": at(0.2).isoformat(), **BETWEEN}
    pipeline.send(reports=[seen | {"device_id": device} for device in "abc"])
    moved, measured = (pipeline.estimate(at(0), place) for place in (BETWEEN, MIDDLE))
    assert (moved.sources[SOURCES.index("events")] > 1) == fuser
    assert (measured.pm25, measured.sources.tolist()) == (50, [50] + [0] * 6)


@pytest.mark.parametrize("fuser", [True, False])
def test_a_source_is_in_use_only_while_it_has_data(tmp_path, fuser):
    def report():
        return find_fuser_report(pipeline.store, "town")

    pipeline = Pipeline(tmp_path, town(fuser=fuser), at(0.5))
    pipeline.send(stations=STATIONS, readings=all_read(0))
    assert (report().in_use, report().blanket) == (["prior"], [])
    assert {*report().without_data} == {*SOURCES} - {"prior"}

    seen = {"type": "smoke", "time": at(0.2).isoformat(), **BETWEEN}
    pipeline.send(reports=[seen | {"device_id": device} for device in "abc"])
    pipeline.restart()
    pipeline.tick(at(1.5))
    assert (report().in_use, report().blanket) == (
        ["prior"] + fuser * ["events"],
        fuser * ["events"],
    )
    assert "events" not in report().without_data

    pipeline.tick(at(9 * 24 + 0.5))
    pipeline.send(readings=all_read(9 * 24))
    assert ("events" in report().without_data, report().blanket) == (True, [])


@given(st.lists(st.floats(-3, 3) | st.just(np.nan), min_size=7, max_size=7), st.floats(0.05, 1))
def test_phones_keep_to_their_limit_and_their_direction(suggestions, spread):
    learner, suggestions = network.learner_from([]), np.array([suggestions])
    moves, without = (
        network.moves_of(learner, each, spread * NORMAL_QUANTILES[None])[0]
        for each in (suggestions, np.where(network.PHONES, np.nan, suggestions))
    )
    assert abs(moves.sum() - without.sum()) <= min(1.5 * spread, np.log(2)) + 1e-9
    assert not (moves * suggestions[0] < 0)[network.PHONES].any()


@pytest.mark.parametrize("fuser", [True, False])
def test_a_tile_with_every_source_stays_under_256_kb_and_credits_large_moves(tmp_path, fuser):
    pipeline = Pipeline(tmp_path, town(bbox=(116, 39.6, 117, 40.2), fuser=fuser), at(0), live=False)
    pipeline.send(stations=STATIONS, readings=all_read(-1, 1500, 1500, 1500))
    assert len(pipeline.log[Topic.INFERENCE][0].value) < 180_000
    forecast = decode_fuser_input(pipeline.log[Topic.FUSER][1].value)  # after held-out readings
    moves = np.random.default_rng(0).normal(0, 0.2, forecast.suggestions.shape)
    assert len(next(messages_of(forecast, moves)).encode()) < 256_000
    moves[:, 0] = 0
    assert next(messages_of(forecast, moves)).sources[:, 0] == pytest.approx(1500, abs=0.5)


def expert(source):
    states, answers = ["down", "up"], [[0.8, 0.2], [0.2, 0.8]]
    target = DiscreteNode("Residual", states, [[0.5, 0.5]])
    return DiscreteNetwork([target, DiscreteNode(source, states, answers, ["Residual"])])


@pytest.mark.parametrize("name", ["fuser.bif", "Fuser.xmlbif"])
def test_an_expert_supplies_the_starting_network(tmp_path, name):
    write_network(expert("traffic"), tmp_path / name)
    pipeline = Pipeline(tmp_path / "data", town(), at(0.5))
    pipeline.publish(
        Envelope.of(StartingNetwork(region="town", nodes=read_experts_network(tmp_path)))
    )
    pipeline.send(stations=STATIONS, readings=all_read(0))
    report = find_fuser_report(pipeline.store, "town")
    assert [node.name for node in report.nodes if node.weights] == ["traffic"]
    assert report.weights["traffic"] == pytest.approx(0.6 / 0.7, abs=0.03)


def test_an_experts_unknown_source_is_named(tmp_path):
    write_network(expert("birds"), tmp_path / "fuser.bif")
    with pytest.raises(UserError, match="has residual, birds; it needs residual, and may have"):
        read_experts_network(tmp_path)


def test_a_hand_written_file_reads_as_pgmpys_own_does(tmp_path):
    (tmp_path / "fuser.bif").write_text(
        "network mine { } variable residual { type discrete [ 2 ] { down, up }; } "
        "variable traffic { type discrete [ 2 ] { down, up }; } "
        "probability ( residual ) { table 0.5, 0.5; } "
        "probability ( traffic | residual ) { (down) 0.8, 0.2; (up) 0.2, 0.8; }"
    )
    written = read_experts_network(tmp_path)
    write_network(expert("traffic"), tmp_path / "fuser.bif")
    assert written == read_experts_network(tmp_path)


@pytest.mark.parametrize("hours", [range(10, 20), range(20)])
def test_the_fuser_forgets_what_photos_said_in_some_hours(tmp_path, hours):
    """From the tenth hour on they are nonsense, which costs them their say."""
    pipeline, random = Pipeline(tmp_path, town(), at(0)), np.random.default_rng(0)
    for hour in range(20):
        residuals, suggestions = random.normal(size=50), np.full((50, len(SOURCES)), np.nan)
        photos = 0.2 * residuals + random.normal(0, 0.4, 50)
        suggestions[:, 4:6] = np.outer(photos if hour < 10 else -photos, [0, 1])
        rows = {"stations": np.arange(50), "residuals": residuals, "spreads": np.ones(50)}
        head = {"region": "town", "settings": town(), "hour": hour}
        pipeline.publish(Envelope.of(Cases(**head, **rows, suggestions=suggestions)))
    assert find_fuser_report(pipeline.store, "town").weights["photos"] == 0
    pipeline.publish(Envelope.of(ForgetCases(region="town", hours=list(hours))))
    assert find_fuser_report(pipeline.store, "town").weights["photos"] > 0.5
