"""The fuser, through the real services."""

import json
from collections import defaultdict
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import REGISTRY

from hazegrid.domain.faults import UserError
from hazegrid.domain.internal import decode_fuser_input
from hazegrid.domain.messages import Estimates, Topic
from hazegrid.domain.quantiles import NORMAL
from hazegrid.domain.region import HOUR
from hazegrid.domain.sources import SOURCES, TARGET
from hazegrid.fuser import network
from hazegrid.fusion import DiscreteNetwork, DiscreteNode, Learner
from hazegrid.fusion.interchange import write_network
from hazegrid.ingest.city import read_region
from hazegrid.ingest.expert import read_experts_network
from hazegrid.runtime.networks import find_fuser_report, save_experts_network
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
    reports = []
    for day in range(DAYS):
        for time in (start + (24 * day + hour) * HOUR for hour in range(24)):
            for reading in hours[time] if FAILS <= day < RECOVERS else ():
                if reading["station_id"] in cheap:
                    reading["pm25"] = round(random.lognormal(4, 0.9))
            pipeline.send(readings=hours[time])
            pipeline.tick(time + HOUR)
        pipeline.restart()
        reports.append(find_fuser_report(pipeline.store, "beijing"))
    return pipeline, reports, hours[time + HOUR]


def test_a_source_that_turns_to_noise_loses_its_say_and_regains_it(played):
    weights = [report.weights["low_cost"] for report in played[1]]
    assert weights[RECOVERS - 1] < 0.2 < 0.7 < min(weights[FAILS - 1], weights[-1])


def test_each_change_of_the_blanket_is_listed_and_counted(played):
    report, members = played[1][-1], {"low_cost", "photos", "events"}
    for change in report.changes:
        assert change.entered != (change.source in members)
        members ^= {change.source}
    assert (members, bool(report.changes)) == (set(report.blanket), True)
    for source in SOURCES:
        labels = {"region": "beijing", "source": source}
        assert REGISTRY.get_sample_value("hazegrid_in_blanket", labels) == (source in members)


def test_value_interval_levels_and_sources_agree(played):
    for envelope in played[0].log[Topic.INFERENCE][::7]:
        tile = Estimates.model_validate_json(envelope.value)
        assert tile.sources.sum(axis=1) == pytest.approx(tile.pm25)
        assert ((tile.low <= tile.pm25) & (tile.pm25 <= tile.high)).all()
        reached = np.pad(tile.level_probabilities.cumsum(axis=1), ((0, 0), (1, 0)))
        below, through = (reached[np.arange(len(reached)), tile.level - n] for n in (1, 0))
        assert below.max() <= 0.55  # the value is the median, but for rounding
        assert through.min() >= 0.45
    assert {"prior", "forest", "low_cost"} <= json.loads(envelope.value)["sources"].keys()


def test_a_case_is_told_once_and_its_suggestions_never_saw_its_label(played, tmp_path):
    pipeline, _, (own, *others) = played

    def cases(pm25):
        twin = pipeline.copy(tmp_path / str(pm25))
        twin.send(readings=[own | {"pm25": pm25}, *others])
        twin.tick(datetime.fromisoformat(own["time"]) + HOUR)
        twin.send(readings=[own | {"pm25": pm25 + 1}])  # a correction
        (told,) = (
            m for e in twin.log[Topic.FUSER] if (m := decode_fuser_input(e.value)).type == "cases"
        )
        return told

    low, high = cases(10), cases(90)
    assert high.residuals[0] - low.residuals[0] == pytest.approx(np.log(5), abs=1e-3)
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


@given(st.lists(st.floats(-3, 3) | st.just(np.nan), min_size=7, max_size=7), st.floats(0.05, 1))
def test_phones_keep_to_their_limit_and_their_direction(suggestions, spread):
    learner, suggestions = Learner(network.starting_network(), TARGET), np.array([suggestions])
    moves = network.moves_of(learner, suggestions, spread * NORMAL[None])[0, network.PHONES]
    assert abs(moves.sum()) <= min(1.5 * spread, np.log(2)) + 1e-9
    assert not (moves * suggestions[0, network.PHONES] < 0).any()


def expert(source):
    states, answers = ["down", "up"], [[0.8, 0.2], [0.2, 0.8]]
    target = DiscreteNode("Residual", states, [[0.5, 0.5]])
    return DiscreteNetwork([target, DiscreteNode(source, states, answers, ["Residual"])])


@pytest.mark.parametrize("name", ["fuser.bif", "Fuser.xmlbif"])
def test_an_expert_supplies_the_starting_network(tmp_path, name):
    write_network(expert("traffic"), tmp_path / name)
    pipeline = Pipeline(tmp_path / "data", town(), at(0.5))
    save_experts_network(pipeline.store, "town", read_experts_network(tmp_path))
    pipeline.send(stations=STATIONS, readings=all_read(0))
    report = find_fuser_report(pipeline.store, "town")
    assert report.blanket == ["traffic"]
    assert report.weights["traffic"] == pytest.approx(0.6 / 0.7, abs=0.03)


def test_an_experts_unknown_source_is_named(tmp_path):
    write_network(expert("birds"), tmp_path / "fuser.bif")
    with pytest.raises(UserError, match="has residual, birds; it needs residual, and may have"):
        read_experts_network(tmp_path)


def test_a_learner_forgets_a_columns_values():
    learner, values = Learner(network.starting_network(), TARGET), np.linspace(-1, 1, 250)
    for some in np.split(values, [220]):
        learner.learn({TARGET: some, "photos": some})
    learner.forget("photos", values[-100:] > 0.5)
    row = learner.network.number("photos")
    held = np.concatenate([learner._memory.cases[row], learner._fresh[row]])[-250:]
    assert np.isnan(held).tolist() == (values > 0.5).tolist()
