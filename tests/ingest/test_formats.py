"""Public files, read as they are; and the docs' walk-through."""

import csv
import gzip
import re
import shlex
import shutil
from itertools import islice
from pathlib import Path

import pytest

from tests.support.imports import city_in, contents, run_import, sent
from tests.support.processes import HAZEGRID, eventually, free_ports, get, hazegrid, running

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def feeds(beijing):
    return beijing.parents[1] / "feeds"


def imported(tmp_path, zone, *files):
    report = run_import(tmp_path / "city", *files, "--timezone", zone)
    return report, sent(tmp_path / "city", "stations"), sent(tmp_path / "city", "readings")


def test_openaq(tmp_path, feeds):
    _, (station,), readings = imported(tmp_path, "America/Toronto", *feeds.glob("openaq/*.csv"))
    assert (station["station_id"], station["kind"]) == ("openaq-3145071", "low-cost")
    assert (len(readings), readings[0]["pm25"]) == (1000, 6.46)
    assert readings[0]["time"].startswith("2025-09-01T00:13")


def test_openaqs_archive_of_hourly_means(tmp_path):
    header = "location_id,sensors_id,location,datetime,lat,lon,parameter,units,value\n"
    rows = [("pm25", "µg/m³", 7), ("o3", "ppm", 0.03), ("no2", "µg/m³", 20)]
    text = "".join(
        f"1,2,Park,2022-05-03T03:00:00-06:00,35.1,-106.6,{p},{u},{v}\n" for p, u, v in rows
    )
    options = ("--timezone", "America/Denver", "--kind", "reference")
    assert "line 3: o3 is in 'ppm'" in run_import(tmp_path / "city", *options, a=header + text)
    assert sent(tmp_path / "city", "readings") == [
        {"station_id": "openaq-1", "time": "2022-05-03T08:00:00Z", "pm25": 7, "no2": 20}
    ]
    assert sent(tmp_path / "city", "stations")[0]["kind"] == "reference"


def test_sensor_community(tmp_path, feeds):
    files = feeds.glob("sensor-community/*.csv")
    _, (station,), readings = imported(tmp_path, "Europe/London", *files)
    assert (station["kind"], station["lat"], len(readings)) == ("low-cost", 56.963, 572)
    assert readings[0] == {
        "station_id": "sensor-community-15092",
        "time": "2018-07-08T00:01:26Z",  # UTC, though it was summer
        "pm25": 8.53,
        "pm10": 11.4,
    }


def test_stateair(tmp_path, feeds):
    files = [*feeds.glob("stateair/*.csv")]
    report, _, readings = imported(tmp_path, "Asia/Shanghai", *files)
    assert readings[0] == {"station_id": "Beijing", "time": "2013-12-31T16:00:00Z", "pm25": 53}
    # 99 hours are missing, and one is listed twice.
    assert (len(readings), "line 1615: a later row" in report) == (8760 - 99 - 1, True)
    before = contents(tmp_path / "city")
    run_import(tmp_path / "city", *files)
    assert contents(tmp_path / "city") == before


def test_beijings_daily_file_agrees_with_another_copy_of_that_day(tmp_path, feeds, beijing):
    report, stations, readings = imported(tmp_path, "Asia/Shanghai", *feeds.glob("beijing-wide/*"))
    assert (len(stations), "72 rows not used" in report) == (35, True)
    dongsi = {each["time"]: each.get("pm25") for each in readings if each["station_id"] == "Dongsi"}
    with gzip.open(beijing / "readings.csv.gz", "rt") as file:
        other = [
            float(r[2]) for r in csv.reader(line for line in file if "1013,2015-01-01" in line)
        ]
    times = sorted(dongsi)
    assert times[0] == "2014-12-31T16:00:00Z"
    # The copies were revised apart, so a few hours differ.
    assert [dongsi[time] for time in times[:9]] == pytest.approx(other[:9], abs=1)


def test_uci_with_its_weather_on_import_or_lying_in_a_folder(tmp_path, feeds):
    (file,) = feeds.glob("uci/*Dongsi*")
    _, (station,), readings = imported(tmp_path, "Asia/Shanghai", file)
    assert (station["lat"], station["lon"]) == pytest.approx((39.929287, 116.416883), abs=1e-3)
    assert readings[0] == {"station_id": "Dongsi", "time": "2013-02-28T16:00:00Z"} | {
        "pm25": 9, "pm10": 9, "so2": 3, "no2": 17, "co": 300, "o3": 89,
    }  # fmt: skip
    weather = sent(tmp_path / "city", "weather")
    assert (len(weather), weather[0]["wind_direction"], weather[0]["lat"]) == (744, 337.5, 39.929)
    assert weather[0]["humidity"] == pytest.approx(19, abs=0.5)  # at -0.5 °C, with dew at -21.4
    (bare := tmp_path / "bare").mkdir()
    shutil.copy(tmp_path / "city" / "city.toml", bare)
    shutil.copy(file, bare / "readings.csv")
    assert (sent(bare, "readings"), sent(bare, "weather")) == (readings, weather)
    assert city_in(bare).refusals == []


def test_the_walk_through_leads_to_a_map(tmp_path, feeds, monkeypatch):
    """The page's own commands, on each file's first six hours."""
    page = (DOCS / "cities.md").read_text(encoding="utf-8")
    commands = re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1].splitlines()
    importing, replaying, asking = (shlex.split(command, comments=True) for command in commands)
    monkeypatch.chdir(tmp_path)
    for file in feeds.glob("uci/*.csv"):
        with file.open() as lines:
            Path(file.name).write_text("".join(islice(lines, 7)))
    hazegrid(
        *(
            w
            for word in importing[1:]
            for w in (sorted(Path().glob(word)) if "*" in word else [word])
        )
    )
    (port,) = free_ports(1)
    with running([*HAZEGRID, *replaying[1:], "--port", port], tmp_path / "replay.log"):
        answer = eventually(lambda: get(asking[-1].replace(":8000", f":{port}"))).json()
        assert "leaflet" in get(f"http://127.0.0.1:{port}").text
    assert 0 <= answer["low"] <= answer["pm25"] <= answer["high"]
    assert (answer["region"], answer["stale"]) == ("beijing", False)
