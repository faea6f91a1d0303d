"""City folders and their feeds, through the real services."""

import json
import re
import time
from contextlib import closing, contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from prometheus_client import REGISTRY

from hazegrid.cli import wiring
from hazegrid.domain.districts import whole_city
from hazegrid.domain.errors import UserError
from hazegrid.domain.region import EPOCH
from hazegrid.http.refusals import RetryLater
from hazegrid.messages.grid import ListReadings
from hazegrid.pipeline.api.credits import BY_FEED, credits_of
from hazegrid.pipeline.ingest.feeds.cursor import Cursor
from hazegrid.pipeline.ingest.live import loading
from hazegrid.pipeline.ingest.live.cities import LiveCities
from hazegrid.runtime.embedded.runner import EmbeddedRunner
from hazegrid.runtime.lease import Leases
from hazegrid.runtime.settings import Settings
from hazegrid.storage.alerts import AlertLog
from hazegrid.storage.cameras import find_cameras
from hazegrid.storage.catalogues import find_catalogues
from hazegrid.storage.feeds import find_feeds
from hazegrid.storage.history import History
from hazegrid.storage.regions import all_regions, find_region, save_region
from hazegrid.storage.status import find_stations
from tests.feeds.services import HOUR, Answer, hourly, location, posted, write_fed_city
from tests.support.cameras import frame
from tests.support.cities import MIDDLE, STATIONS, town, write_city, write_table
from tests.support.processes import eventually


def this_hour():
    return datetime.now(UTC).replace(minute=0, second=0, microsecond=0)


@pytest.fixture
def ingest(tmp_path):
    """Starts one on some places. The services outlive it."""
    kinds = [wiring.service_named(name) for name in wiring.SERVICES if name != "rebuild"]
    with EmbeddedRunner(tmp_path / "data", kinds) as runner:

        @contextmanager
        def started(*places):
            gate = wiring.ingest_gate(settings := Settings.load(), runner, runner.store)
            loader = loading.CityLoader(settings, gate.pipeline_client, Leases(runner.store, "one"))
            with closing(LiveCities(places, gate, loader)) as cities:
                cities.start()
                yield SimpleNamespace(
                    scan=cities.scan,
                    scan_settings=cities.scan_settings,
                    gate=gate,
                    client=gate.pipeline_client,
                )

        started.store = runner.store
        yield started


def mapped(store, time, name="town"):
    """At the middle station."""
    cell = find_region(store, name).cells.at(MIDDLE["lat"], MIDDLE["lon"])
    found = History(store, name).read(time)
    return found and found.columns["pm25"][found.index_of(cell)]


def monitor(services, hours):
    services.locations = [location(1, MIDDLE["lat"], MIDDLE["lon"])]
    services.hours[10] = [hourly(start, pm25) for start, pm25 in hours.items()]


def test_a_box_and_a_key_make_a_warm_map_and_a_restart_asks_nothing(
    services, ingest, tmp_path, monkeypatch
):
    monkeypatch.setattr(loading, "WARM_UP_HOURS", 54)
    now = this_hour()
    monitor(services, {now - ago * HOUR: 20 + ago for ago in range(1, 60)})
    services.posts = [posted(7, datetime.now(UTC) - HOUR / 3, 30)]
    services.elements = [{"lat": 39.9, "lon": 116.4, "tags": {"amenity": "fuel"}}]
    folder = write_fed_city(
        tmp_path / "town", "openaq", "sensor-community", "open_meteo", "overpass"
    )
    with ingest(folder):
        eventually(lambda: mapped(ingest.store, now), 30)
    assert [mapped(ingest.store, now - ago * HOUR) for ago in (52, 1)] == [72, 21]
    *credits, cams = credits_of(ingest.store, "town")
    assert credits == [credit for feed, credit in BY_FEED.items() if feed != "purpleair"]
    assert cams.text.endswith(f"Copernicus Atmosphere Monitoring Service information {now.year}")
    assert not credits_of(ingest.store, "other")
    asked = len(services.requests)
    with ingest(folder) as again:
        assert list(again.client.regions) == ["town"]
        time.sleep(0.2)
    assert len(services.requests) == asked
    stations = eventually(lambda: find_stations(ingest.store, "town"), 30)
    assert sorted((each.station_id, each.kind) for each in stations) == [
        ("openaq-1", "reference"),
        ("sensor-community-7", "low-cost"),
    ]


def test_a_first_start_with_no_readings_takes_the_folders_and_the_feeds_forecasts(
    ingest, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(loading, "WARM_UP_HOURS", 2)
    folder, now = write_fed_city(tmp_path / "town", "open_meteo"), this_hour()
    issue = {"issued_at": now - 30 * HOUR, "lat": 39.9, "lon": 116.4, "rain": 1}
    write_table(
        folder / "weather-forecasts.csv", [issue | {"time": now + h * HOUR} for h in (-9, 9)]
    )
    with ingest(folder):
        pass
    # Two hours of weather, one forecast of the folder's, and 55 hours from each of the two APIs.
    assert "113 records used, 0 repeated, 0 refused" in capsys.readouterr().err


def test_a_stop_of_days_is_played_hour_by_hour_with_what_came_late(
    services, ingest, tmp_path, monkeypatch
):
    now, stop = this_hour(), 51 * HOUR
    folder = write_fed_city(tmp_path / "town", "openaq")
    monitor(services, {now - stop - 3 * HOUR: 33})

    class Earlier(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) - stop

    with monkeypatch.context() as patch:
        for module in ("live.loading", "live.feeds", "feeds.poller", "live.city", "client"):
            patch.setattr(f"hazegrid.pipeline.ingest.{module}.datetime", Earlier)
        with ingest(folder):
            pass
    monitor(services, {now - ago * HOUR: ago for ago in range(1, 54)})
    with ingest(folder):
        eventually(lambda: mapped(ingest.store, now), 30)
    assert [mapped(ingest.store, now - ago * HOUR) for ago in (54, 53, 50, 1)] == [33, 53, 50, 1]


def held(client, hours_ago):
    """The PM2.5 that `grid` has for one hour."""
    start = town().hour_of(this_hour()) - hours_ago
    answer = client.ask(ListReadings(region="town", stations=[], start=start, stop=start + 1))
    return [each.pm25 for each in answer.listing.readings]


def test_hours_that_come_three_days_late_reach_the_archive(services, ingest, tmp_path):
    monitor(services, {this_hour() - ago * HOUR: ago for ago in range(72, 76)})
    services.instead["locations"] += [Answer("", 503)] * 4  # so that the map starts without them
    with ingest(write_fed_city(tmp_path / "town", "openaq")) as one:
        eventually(lambda: Cursor.load(ingest.store, "town", "openaq").succeeded, 30)
        assert [held(one.client, ago) for ago in (72, 75)] == [[72], [75]]
    (status,) = find_feeds(ingest.store, "town")
    assert (status.newest, status.left_out) == (this_hour() - 72 * HOUR, {})
    with ingest(write_fed_city(tmp_path / "town")):
        assert not find_feeds(ingest.store, "town")


def test_a_feed_that_is_turned_on_later_brings_its_older_hours_too(services, ingest, tmp_path):
    with ingest(write_fed_city(tmp_path / "town")):
        pass
    monitor(services, {this_hour() - ago * HOUR: ago for ago in (72, 3)})
    with ingest(write_fed_city(tmp_path / "town", "openaq")) as one:
        assert [held(one.client, ago) for ago in (72, 3)] == [[72], [3]]


def test_the_docs_example_is_live_even_while_openaq_lags(services, ingest, tmp_path):
    docs = (Path(__file__).parents[2] / "docs/going-live.md").read_text()
    (folder := tmp_path / "my-city").mkdir()
    (folder / "city.toml").write_text(re.search(r"```toml\n(.*?)```", docs, re.DOTALL)[1])
    services.locations, now = [location(1, 52.36, 4.87)], this_hour()
    services.hours[10] = [hourly(now - 8 * HOUR, 12)]
    services.posts = [
        posted(n, now - HOUR + quarter * HOUR / 4, 10 + n + quarter, 52.36, 4.88 + n / 100)
        for n in range(4)
        for quarter in range(4)
    ]
    with ingest(folder):
        found = eventually(lambda: History(ingest.store, "amsterdam").read(now), 30)
    assert not found.columns["stale"].any()


def test_a_feed_that_is_down_does_not_keep_the_city_from_starting(services, ingest, tmp_path):
    monitor(services, {this_hour() - HOUR: 42})
    services.instead["locations"] += [Answer("", 503)] * 4
    with ingest(write_fed_city(tmp_path / "town", "openaq")):
        assert eventually(lambda: mapped(ingest.store, this_hour() - HOUR), 30) == 42
        eventually(lambda: Cursor.load(ingest.store, "town", "openaq").succeeded, 30)


@pytest.mark.parametrize("key", ["", "mistyped"])
def test_a_first_start_without_a_good_key_stops_and_says_so(ingest, tmp_path, monkeypatch, key):
    monkeypatch.setenv("HAZEGRID_OPENAQ_KEY", key)
    with (
        pytest.raises(UserError, match="set HAZEGRID_OPENAQ_KEY"),
        ingest(write_fed_city(tmp_path / "town", "openaq")),
    ):
        pass
    assert not find_region(ingest.store, "town")


def test_a_ban_is_not_taken_for_a_bad_key(services, ingest, tmp_path):
    services.instead["locations"].append(Answer("", 403))
    with ingest(write_fed_city(tmp_path / "town", "openaq")):
        assert [each.failure for each in find_feeds(ingest.store, "town")] == ["banned"]
    assert len(services.requests) == 1


@pytest.mark.parametrize("minute", [0, 30])
def test_in_a_half_hour_zone_the_map_keeps_the_monitors_hours(services, ingest, tmp_path, minute):
    start = this_hour() - 3 * HOUR + timedelta(minutes=minute)
    monitor(services, {start: 42})
    with ingest(write_fed_city(tmp_path / "town", "openaq", region=town(timezone="Asia/Kolkata"))):
        assert find_region(ingest.store, "town").first_hour.minute == minute
        assert eventually(lambda: mapped(ingest.store, start), 30) == 42


def failing(folder):
    return REGISTRY.get_sample_value("hazegrid_city_failing", {"folder": folder})


def test_cities_come_change_and_go_while_another_runs(ingest, tmp_path, capsys):
    cities, hour = tmp_path / "cities", this_hour() - HOUR
    write_city(cities / "town", town(), STATIONS, [])
    with ingest(cities) as one:

        def settle():
            one.scan()
            one.scan()
            one.gate.require_capacity("town")
            return sorted(one.client.regions)

        rows = [{"station_id": "middle", "time": hour, "pm25": 42}]
        new = write_city(cities / "new", town("new"), STATIONS, rows)
        whole = (new / "city.toml").read_text()
        one.scan()
        (new / "city.toml").write_text(whole[:30])  # still being copied
        one.scan()
        assert not find_region(ingest.store, "new")
        assert (settle(), failing("new")) == (["town"], 1)
        assert "new is not loaded" in capsys.readouterr().err

        (new / "city.toml").write_text(whole.replace('"new"', '"town"'))
        assert (settle(), failing("new")) == (["town"], 1)

        (new / "city.toml").write_text(whole)
        with Leases(ingest.store, "another").holding("new", "loading"):
            assert settle() == ["town"]
            with pytest.raises(RetryLater):
                one.gate.require_capacity("new", operator=True)
        assert (settle(), failing("new")) == (["new", "town"], 0)
        one.gate.require_capacity("new", operator=True)
        assert eventually(lambda: mapped(ingest.store, hour, "new"), 30) == 42

        write_city(new, town("new"), STATIONS, [rows[0] | {"pm25": 44}])
        settle()
        eventually(lambda: mapped(ingest.store, hour, "new") == 44, 30)
        (new / "city.toml").write_text("broken")
        assert (settle(), failing("new")) == (["new", "town"], 1)

        new.rename(cities / ".new")
        assert (settle(), failing("new")) == (["town"], None)


@pytest.mark.parametrize("restarted", [False, True])
def test_a_renamed_city_retires_its_old_region_until_the_name_comes_back(
    ingest, tmp_path, restarted
):
    def retired_after(name):
        write_city(tmp_path / "cities/town", town(name), STATIONS, [])
        with ingest(tmp_path / "cities") if restarted else nullcontext(first) as one:
            one.scan()
            one.scan()
        return {each.name: bool(each.retired) for each in all_regions(ingest.store)}

    save_region(ingest.store, town("replayed"))
    write_city(tmp_path / "cities/town", town(), STATIONS, [])
    with ingest(tmp_path / "cities") as first:
        assert retired_after("wider") == {"replayed": False, "town": True, "wider": False}
        assert retired_after("town") == {"replayed": False, "town": False, "wider": True}


def test_a_start_with_the_clock_a_year_ahead_leaves_the_regions_clock_alone(
    ingest, tmp_path, monkeypatch
):
    def start(pm25):
        rows = [{"station_id": "middle", "time": this_hour() - HOUR, "pm25": pm25}]
        with ingest(write_city(tmp_path / "town", town(), STATIONS, rows)) as one:
            return one.client.advance(town(), EPOCH).hour - town().hour_of(this_hour())

    class Ahead(datetime):
        @classmethod
        def now(cls, tz):
            return datetime.now(tz) + timedelta(days=365)

    start(42)
    for module in ("client", "live.city"):
        monkeypatch.setattr(f"hazegrid.pipeline.ingest.{module}.datetime", Ahead)
    assert start(43) <= 0


def test_a_restart_waits_for_no_new_city_and_minds_no_broken_one(ingest, tmp_path):
    cities = tmp_path / "cities"
    write_city(cities / "town", town(), STATIONS, [])
    with ingest(cities):
        write_city(cities / "new", town("new"), STATIONS, [])
        (write_city(cities / "broken", town(), STATIONS, []) / "city.toml").write_text("name =")
    with ingest(cities) as one:
        assert list(one.client.regions) == ["town"]
        one.gate.require_capacity("town")
        one.scan()
        assert list(one.client.regions) == ["town", "new"]


def test_tables_of_stations_and_readings_make_a_warm_map(services, ingest, tmp_path, monkeypatch):
    folder, hour = write_fed_city(tmp_path / "town"), this_hour() - 2 * HOUR
    with (folder / "city.toml").open("a") as file:
        file.write(
            f'[[feeds.tables]]\nname = "sites"\ntable = "stations"\nurl = "{services.url}/s.csv"\n'
            '[[feeds.tables]]\nname = "air"\n'
        )
    with pytest.raises(UserError, match="air needs a url"), ingest(folder):
        pass
    monkeypatch.setenv("HAZEGRID_TABLE_URLS", f"air={services.url}/a.csv?key=1")
    services.archive["/a.csv"] = f"time,roof\n{hour.isoformat()},44\n"
    services.archive["/s.csv"] = sites = f"id,lat,lon,kind\nroof,{MIDDLE['lat']},{MIDDLE['lon']},"
    with pytest.raises(UserError, match=r"table-sites: .* --kind low-cost"), ingest(folder):
        pass
    services.archive["/s.csv"] = sites + "reference"
    with ingest(folder):
        assert eventually(lambda: mapped(ingest.store, hour)) == 44


def test_a_camera_with_a_secret_address_is_polled_into_its_record(
    services, ingest, tmp_path, monkeypatch
):
    west = float(np.clip(15 * (12 - datetime.now(UTC).hour), -175, 175))  # where it is noon
    station = {"station_id": "one", "lat": 0.05, "lon": west + 0.05}
    folder = write_city(tmp_path / "town", town(bbox=(west, 0, west + 0.1, 0.1)), [station], [])
    with (folder / "city.toml").open("a") as file:
        file.write(f'[[cameras]]\nname = "roof"\nlat = 0.05\nlon = {west + 0.05}\n')
    monkeypatch.setenv("HAZEGRID_CAMERA_URLS", f"town/roof={services.url}/still.jpg?key=1")
    services.archive["/still.jpg"] = frame(40, 0)
    with ingest(folder):
        (record,) = eventually(lambda: find_cameras(ingest.store, "town"))
    assert (record.name, record.stage, record.frames) == ("roof", "new", 1)


def test_edits_to_a_named_citys_settings_take_effect_without_a_warm_up(
    ingest, tmp_path, monkeypatch, capsys
):
    rows = [
        {"station_id": "middle", "time": this_hour() - n * HOUR, "pm25": 90 + n} for n in (1, 2)
    ]
    folder = write_city(tmp_path / "town", town(), STATIONS, rows)
    settings, log = (folder / "city.toml").read_text(), AlertLog(ingest.store, "town")

    def draw_district(name):
        feature = {
            "properties": {"name": name},
            "geometry": json.loads(whole_city(town()).geometry),
        }
        districts = {"type": "FeatureCollection", "features": [feature]}
        (folder / "gis/districts.json").write_text(json.dumps(districts))

    def standing_after_scans():
        one.scan_settings()
        one.scan_settings()
        return lambda: [(each.place, each.time) for each in log.standing().alerts]

    with ingest(folder) as one:
        monkeypatch.setattr(loading, "LiveCity", None)
        (folder / "gis").mkdir()
        draw_district("Old Town")
        settings += 'title = "Miasto"\nlanguage = "uk"\ndistricts = "gis/districts.json"\n'
        (folder / "uk.po").write_text('msgid "Good"\nmsgstr "Dobre"\n')
        (folder / "city.toml").write_text(settings + '[[alerts]]\ndistrict = "*"\nabove = 75\n')
        standing = standing_after_scans()
        eventually(lambda: standing() == [("Old Town", this_hour() - 2 * HOUR)], 30)
        assert find_region(ingest.store, "town").title == "Miasto"
        assert [*find_catalogues(ingest.store, "town")] == ["uk"]

        draw_district("New Town Centre")
        standing_after_scans()
        eventually(lambda: standing() == [("New Town Centre", this_hour() - 2 * HOUR)], 30)

        (folder / "city.toml").write_text(
            settings + '[[alerts]]\ndistrict = "Nw Town"\nabove = 9\n'
        )
        assert standing_after_scans()()
        assert "did you mean New Town Centre" in " ".join(capsys.readouterr().err.split())

        (folder / "city.toml").write_text(settings)
        standing_after_scans()
        eventually(lambda: not standing(), 30)
