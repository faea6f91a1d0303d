"""PS-Sim, and fitting it to a log."""

import json
from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazegrid.domain.errors import UserError
from hazegrid.tools.simulator.reports.fitting import ReportLog, fit
from hazegrid.tools.simulator.reports.parameters import (
    DAYS,
    TIME_BINS,
    CrowdParameters,
    Hotspot,
    shares,
)
from hazegrid.tools.simulator.reports.trace import Trace
from hazegrid.tools.simulator.reports.validation import autocorrelations, validate
from tests.support.cities import read_table, write_table
from tests.support.processes import hazegrid

START = date(2025, 1, 6)
BUSY = [Hotspot(name="a", rate=30), Hotspot(name="b", rate=10, event_types={"smoke": 1})]


def run(crowd, participants, days, lying=0.0, seed=0):
    trace = Trace(crowd, participants, START, days, lying, seed)
    found = list(trace.days())
    names = ("event", "time_bin", "source", "reported", "occurred", "place")
    columns = {name: np.concatenate([getattr(day, name) for day in found]) for name in names}
    return trace, columns | {"day": np.repeat(np.arange(days), [len(day.event) for day in found])}


def as_log(crowd, rows):
    places, types = np.array([place.name for place in crowd.places]), np.array(crowd.types)
    return ReportLog(
        rows["source"],
        rows["day"],
        rows["time_bin"],
        places[rows["place"]],
        types[rows["reported"]],
    )


@given(st.integers(1, 300), st.integers(1, 20), st.integers(0, 2**32))
def test_quotas_are_met_exactly_and_an_event_has_one_description(participants, days, seed):
    trace, rows = run(CrowdParameters(), participants, days, 0.3, seed)
    assert (np.bincount(rows["source"], minlength=participants + 1)[1:] == trace.quotas).all()
    assert (np.diff(rows["event"]) >= 0).all()
    assert (np.diff(rows["day"] * 8 + rows["time_bin"]) >= 0).all()
    described = zip(
        *(rows[n] for n in ("event", "day", "time_bin", "occurred", "place")), strict=True
    )
    assert len(set(described)) == len(set(rows["event"]))


@pytest.mark.parametrize("days", [1, 7, 70])
def test_rescaling_keeps_three_reports_a_week(days):
    assert run(CrowdParameters(), 20_000, days)[0].quotas.mean() * 7 / days == pytest.approx(
        3, rel=0.03
    )


def test_reports_follow_the_given_distributions():
    crowd = CrowdParameters(places=BUSY)
    _, rows = run(crowd, 10_000, 70, lying=0.2)

    def share(values):
        return np.bincount(values) / len(values)

    assert share(rows["day"] % 7) == pytest.approx(shares(crowd.days, DAYS), abs=0.01)
    assert share(rows["time_bin"]) == pytest.approx(shares(crowd.time_bins, TIME_BINS), abs=0.01)
    assert share(rows["place"]) == pytest.approx([0.75, 0.25], abs=0.01)
    assert set(rows["occurred"][rows["place"] == 1]) == {crowd.types.index("smoke")}
    assert (rows["reported"] != rows["occurred"]).mean() == pytest.approx(0.2, abs=0.005)
    assert rows["event"].max() == pytest.approx(40 * 8 * 70, rel=0.03)


@pytest.mark.parametrize(("km", "places_each"), [(2.4, 2), (2.6, 1)])
def test_a_participant_reports_only_what_its_boundary_meets(km, places_each):
    _, rows = run(
        CrowdParameters(places=[BUSY[0], Hotspot(name="far", rate=30, km=(km, 0))], mlog=5), 50, 7
    )
    assert {len(set(rows["place"][rows["source"] == n])) for n in range(1, 51)} == {places_each}


def test_fitting_recovers_the_crowd_and_leaves_out_a_flood():
    crowd = CrowdParameters(places=[Hotspot(name="a", rate=0.03), *BUSY[1:]], mlog=0.3, sdlog=1.0)
    log = as_log(crowd, run(crowd, 20_000, 7)[1])
    flood = log.only(np.append(np.arange(len(log)), np.zeros(900, int)))
    assert log.users[0] not in flood.without_outliers().users
    fitted = fit(flood.without_outliers())
    assert (fitted.mlog, fitted.sdlog) == pytest.approx((0.3, 1.0), abs=0.06)
    assert fitted.places[-1].event_types.keys() == {"smoke"}


def test_validation_agrees_with_a_log_that_the_model_made():
    crowd = CrowdParameters(places=BUSY)
    log = as_log(crowd, run(crowd, 30_000, 7)[1])
    assert all(each.correlation > 0.93 for each in validate(log, by_user=True, seed=0))
    assert autocorrelations(log, "a", 8).argmax() == 7  # the same bin on the next day


def test_a_run_with_no_event_is_refused():
    with pytest.raises(UserError, match="no event"):
        run(CrowdParameters(places=[Hotspot(name="a", rate=0)]), 10, 7)


def test_the_command_is_seeded_and_its_dates_fall_on_their_weekdays(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        hazegrid(
            "simulate", "--participants", 50, "--days", 9, "--seed", seed, "--out", tmp_path / name
        )
    a, b, c = (read_table(tmp_path / name) for name in "abc")
    assert a == b != c
    assert (
        ",".join(a[0])
        == "EventNo,Date,Day,Time,ReportNo,SourceId,EventReported,EventOccurred,Place"
    )
    assert [int(row["ReportNo"]) for row in a] == list(range(1, len(a) + 1))
    assert all(f"{date.fromisoformat(row['Date']):%A}" == row["Day"] for row in a)


def test_a_fitted_log_can_be_simulated_and_its_names_stay_text(tmp_path):
    rows = [
        {
            "User": n % 20,
            "Time": f"2025-03-{1 + n % 7:02} 13:00",
            "Place": '=a, "$b$"',
            "Type": "jam",
        }
        for n in range(100)
    ]
    log = write_table(tmp_path / "log.csv", [*rows, rows[0] | {"Time": "soon"}])
    fitted, trace, plots = (tmp_path / name for name in ("crowd.json", "trace.csv", "plots.png"))
    assert "line 102: time is 'soon'" in hazegrid(
        "simulate", "--fit", log, "--out", fitted, "--plots", plots
    )
    assert plots.read_bytes().startswith(b"\x89PNG")
    hazegrid("simulate", "--parameters", fitted, "--days", 70, "--out", trace)
    assert {(row["Time"], row["Place"]) for row in read_table(trace)} == {("MidDay", '\'=a, "$b$"')}

    fitted.write_text(json.dumps({"days": {"Funday": 1}}))
    assert "Funday is not one of" in hazegrid(
        "simulate", "--parameters", fitted, "--out", trace, expect=1
    )
