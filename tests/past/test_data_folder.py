"""`hazegrid sensors` and `hazegrid readings`, on a data folder with no server."""

import csv
import io

import pytest
from typer.testing import CliRunner

from hazegrid.cli.main import app
from hazegrid.domain.errors import UserError
from hazegrid.domain.past import ReadingsQuery
from hazegrid.messages.grid import WithdrawReadings
from hazegrid.messages.topics import Topic
from hazegrid.runtime.embedded.runner import IN_USE_FILE
from hazegrid.tools.operator.folder import DataFolder
from tests.support.cities import BETWEEN, STATIONS, all_read, at, read_table, town
from tests.support.pipeline import Pipeline
from tests.support.processes import free_ports

TOWN = town()
HOURS = 100  # so that the first are in the archive's files
FORMULA = "=1+1\x1b[2J"


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    pipeline = Pipeline(folder := tmp_path_factory.mktemp("data"), TOWN, at(0), False, [0])
    pipeline.paused = {Topic.CROWD, Topic.LEARNER}
    muted = STATIONS[2] | {"status": "muted", "since": at(HOURS - 5).isoformat()}
    pipeline.send(stations=[*STATIONS, muted, BETWEEN | {"station_id": FORMULA, "name": "@a"}])
    for hour in range(HOURS):
        pipeline.send(readings=all_read(hour, *(level + hour % 3 for level in (40, 50, 60))))
        pipeline.tick(at(hour + 1))
    pipeline.restart()
    return pipeline, folder


@pytest.fixture
def run(played, monkeypatch):
    """Also checks that the command leaves every file as it was."""
    monkeypatch.setattr("hazegrid.cli.logs.start_logging", lambda *_: None)
    monkeypatch.setenv("HAZEGRID_PORT", str(*free_ports(1)))

    def files():
        return {path: path.stat().st_mtime_ns for path in played[1].rglob("*")}

    def run(*arguments):
        before, arguments = files(), [*map(str, arguments), "--data", str(played[1])]
        output = CliRunner().invoke(app, arguments, catch_exceptions=False).output
        assert files() == before
        return output

    return run


def test_readings_give_the_value_that_the_map_used(run):
    rows = [*csv.DictReader(io.StringIO(run("readings", "--station", "east")))]
    assert [row["flag"] for row in rows] == [""] * (HOURS - 5) + ["muted"] * 5
    assert all(row["corrected"] == ("" if row["flag"] else row["pm25"]) for row in rows)


def test_sensors_are_ranked_and_users_text_stays_text(run, tmp_path):
    printed = run("sensors")
    assert "2 of 4 stations need a visit" in printed
    assert "\x1b" not in printed
    assert (
        printed.index("never sent a reading") < printed.index("5 h muted") < printed.index("west")
    )
    run("sensors", "--out", out := tmp_path / "sensors.csv")
    first, second, *_ = read_table(out)
    assert (first["station_id"], first["name"], first["uptime"]) == (f"'{FORMULA}", "'@a", "0.0")
    assert (second["station_id"], second["muted_hours"], second["uptime"]) == ("east", "5", "1.0")


def test_one_sensors_series(run):
    lines = [line.split() for line in run("sensors", "east").splitlines()]
    assert lines[-HOURS] == ["2025-03-01", "12:00", "60.0", "60.0"]
    assert lines[-1] == ["2025-03-05", "15:00", "60.0", "-", "muted"]
    assert run("sensors", "east", "--flagged").count("2025-") == 5


def test_a_mistake_is_named(run, tmp_path):
    mistakes = {
        "lists no station nowhere": ("sensors", "nowhere"),
        "station nowhere is unknown$": ("readings", "--station", "nowhere"),
        "^start: ": ("readings", "--start", "March"),
        "no region paris; there are: town": ("sensors", "--region", "paris"),
    }
    for cause, arguments in mistakes.items():
        with pytest.raises(UserError, match=cause):
            run(*arguments)
    with pytest.raises(UserError, match="holds no region"):
        DataFolder(str(tmp_path)).region(None)


def test_the_folder_of_a_server_that_was_killed(run, played, monkeypatch):
    monkeypatch.setenv("HAZEGRID_TOKEN", "the-operators-token")
    (played[1] / IN_USE_FILE).touch()
    assert "2 of 4 stations" in run("sensors")


def test_a_day_that_a_running_server_has_just_replaced_is_read_anew(played, tmp_path):
    pipeline, first = played[0].copy(tmp_path / "data"), TOWN.hour_of(at(0))
    folder = DataFolder(str(tmp_path / "data"))
    folder.stations(TOWN)
    pipeline.inquire(WithdrawReadings, stations=["west"], start=first, stop=first + 50)
    pipeline.restart()
    (listing,) = folder.readings(TOWN, ReadingsQuery(station=["west"], flagged=True))
    assert [(each.flag, each.corrected) for each in listing.readings] == [("withdrawn", None)] * 50
