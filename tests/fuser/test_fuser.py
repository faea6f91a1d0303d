"""The fuser, through the real services."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import REGISTRY

from hazegrid.domain.faults import UserError
from hazegrid.domain.internal import decode_fuser_input
from hazegrid.domain.messages import Estimates, Topic
from hazegrid.domain.quantiles import NORMAL
from hazegrid.domain.sources import SOURCES, TARGET
from hazegrid.fuser import network
from hazegrid.fusion import DiscreteNetwork, DiscreteNode, Learner
from hazegrid.fusion.interchange import write_network
from hazegrid.ingest.expert import read_experts_network
from hazegrid.runtime.networks import find_fuser_report, save_experts_network
from hazegrid.simulator.city import REGION, START, SimulatedCity
from tests.support.cities import BETWEEN, MIDDLE, STATIONS, all_read, at, town
from tests.support.pipeline import Pipeline

CITY, FIRST = SimulatedCity(stations=36), REGION.hour_of(START)
FAILS, RECOVERS, DAYS = 5, 8, 13


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    """Two stations in three are low-cost, and turn to noise for three days."""
    cells = list(range(0, REGION.cells.count, 97))
    pipeline = Pipeline(tmp_path_factory.mktemp("fuser"), REGION, START, live=False, cells=cells)
    stations = CITY.stations()
    cheap = {each["station_id"] for number, each in enumerate(stations) if number % 3}
    kinds = {True: "low-cost", False: "reference"}
    pipeline.send(
        stations=[each | {"kind": kinds[each["station_id"] in cheap]} for each in stations]
    )
    random, reports = np.random.default_rng(0), []
    for day in range(DAYS):
        for hour in range(FIRST + 24 * day, FIRST + 24 * (day + 1)):
            readings, junk = CITY.readings(hour), random.lognormal(3.5, 0.7)
            for reading in readings if FAILS <= day < RECOVERS else ():
                if reading["station_id"] in cheap:
                    reading["pm25"] = round(junk * random.lognormal(0, 0.3), 1)
            pipeline.send(readings=readings, weather=CITY.weather(hour))
            pipeline.tick(REGION.start_of(hour + 1))
        pipeline.restart()
        reports.append(find_fuser_report(pipeline.store, "demo"))
    return pipeline, reports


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
        labels = {"region": "demo", "source": source}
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
    pipeline, hour = played[0], FIRST + 24 * DAYS

    def cases(pm25):
        twin = pipeline.copy(tmp_path / str(pm25))
        own = {"station_id": "S0", "time": REGION.start_of(hour).isoformat()}
        twin.send(readings=[*CITY.readings(hour), own | {"pm25": pm25}])
        twin.tick(REGION.start_of(hour + 1))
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
