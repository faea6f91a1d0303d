"""Inputs that have bitten public air-quality and photo projects, each from its file to the map."""

import json
import time
from datetime import UTC, datetime

import pytest

from hazegrid.domain.errors import UserError
from hazegrid.domain.region import HOUR
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.grid.status import station_statuses
from hazegrid.tools.simulator.photos import Camera
from tests.photos.pictures import exif
from tests.support.cities import BETWEEN, MIDDLE, STATIONS, all_read, at, reading, town, write_city
from tests.support.imports import STATIONS_CSV, TOWN, city_in, run_import, sent
from tests.support.photos import post
from tests.support.pipeline import Pipeline

HEADER = "station_id,time,pm25\n"


@pytest.fixture
def live(tmp_path):
    pipeline = Pipeline(tmp_path / "live", town(), at(0))
    pipeline.send(stations=STATIONS)
    return pipeline


@pytest.fixture(params=["in the folder", "imported"])
def read(request, tmp_path):
    """Makes a city of a table of readings, with what is declared of it."""
    folder = tmp_path / "town"

    def read(rows, zone="Asia/Shanghai", stations=STATIONS_CSV, **declared):
        if request.param == "imported":
            options = [
                f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
                for name, value in declared.items()
            ]
            run_import(folder, *TOWN, "--timezone", zone, *options, a=stations, b=HEADER + rows)
            return folder
        write_city(folder, town(timezone=zone), STATIONS, [])
        (folder / "stations.csv").write_text(stations)
        (folder / "readings.csv").write_text(HEADER + rows)
        with (folder / "city.toml").open("a", encoding="utf-8") as file:
            file.write("[sources.readings]\n")
            file.writelines(f"{name} = {json.dumps(value)}\n" for name, value in declared.items())
        return folder

    return read


def played(folder):
    city = city_in(folder)
    pipeline = Pipeline(folder.with_name("data"), city.region, city.region.start_of(city.hours[0]))
    for batch in city.station_batches():
        pipeline.send(**json.loads(batch))
    for hour in city.hours:
        for batch in city.batches(hour):
            pipeline.send(**json.loads(batch))
        pipeline.tick(city.region.start_of(hour + 1))
    pipeline.tick(city.region.start_of(city.hours[-1] + 3))  # by which the last is learned
    pipeline.hours = [*map(city.region.start_of, city.hours)]
    return pipeline


def three_hours(**pm25):
    return "".join(f"{s},2015-03-01 0{h}:00,{v}\n" for h in (7, 8, 9) for s, v in pm25.items())


def measured(folder, place=MIDDLE):
    """What the map shows as measured there, by the UTC hour."""
    pipeline = played(folder)
    estimates = {hour: pipeline.estimate(hour, place) for hour in pipeline.hours}
    return {f"{hour:%F %H:%M}": each.pm25 for hour, each in estimates.items() if each.measured}


@pytest.fixture
def in_denver():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "America/Denver")
        time.tzset()
        yield
    time.tzset()


def test_a_bare_time_is_in_the_citys_zone_on_any_host(read, live, in_denver):
    assert measured(read("middle,2015-03-01 08:00,35\n")) == {"2015-03-01 00:00": 35}
    live.send(readings=[{"station_id": "middle", "time": "2025-03-01 08:00", "pm25": 35}])
    assert live.estimate(datetime(2025, 3, 1, tzinfo=UTC), MIDDLE).measured


def test_an_hour_ending_stamp_means_the_hour_before(read):
    folder = read("middle,2015-03-01T03:00Z,35\n", hour_ending=True)
    assert measured(folder) == {"2015-03-01 02:00": 35}


def test_hour_ending_24_is_the_days_last_hour(read):
    folder = read("middle,2015-03-31 24:00,35\n", hour_ending=True)
    assert measured(folder) == {"2015-03-31 15:00": 35}  # 23:00 in Beijing


def test_a_fixed_offset_holds_in_summer(read):
    folder = read("middle,2015-07-01 12:00,35\n", "Europe/Berlin", utc_offset="+01:00")
    assert measured(folder) == {"2015-07-01 11:00": 35}


def test_a_no_data_code_leaves_its_hour_missing(read, live):
    values = (40, -999, 60)
    rows = "".join(f"middle,2015-03-01T0{hour}:00Z,{pm25}\n" for hour, pm25 in enumerate(values))
    assert measured(read(rows)) == {"2015-03-01 00:00": 40, "2015-03-01 02:00": 60}
    live.send(readings=[reading("middle", hour, pm25) for hour, pm25 in enumerate(values, -3)])
    assert [live.estimate(at(h), MIDDLE).measured for h in (-3, -2, -1)] == [True, False, True]


def test_negative_noise_is_kept_but_never_mapped(read):
    folder = read("middle,2015-03-01T00:00Z,-1.5\nwest,2015-03-01T00:00Z,0\n")
    assert [each["pm25"] for each in sent(folder, "readings")] == [-1.5, 0]
    pipeline = played(folder)
    (tile,) = [*pipeline.tiles(pipeline.hours[0])][:1]
    assert (tile.low.min(), tile.pm25.min(), tile.measured.sum()) == (0, 0, 2)


def test_999_beside_neighbours_near_30_is_flagged_left_out_and_shown(read):
    pipeline = played(read(three_hours(west=29, middle=999, east=31)))
    for hour in pipeline.hours:
        estimate = pipeline.estimate(hour, MIDDLE)
        assert (estimate.measured, estimate.pm25) == (False, pytest.approx(30, abs=1))
    assert {truth for each in pipeline.samples() for truth in each.truth} == {29, 31}
    shown = {each.pm25: each.flag for each in station_statuses(pipeline.grid())}
    assert shown == {29: None, 999: "sentinel", 31: None}


def test_620_beside_neighbours_near_600_is_kept(read):
    pipeline = played(read(three_hours(west=590, middle=620, east=605)))
    assert [pipeline.estimate(hour, MIDDLE).pm25 for hour in pipeline.hours] == [620] * 3


def test_milligrams_are_converted_and_other_units_refused(read, live):
    rows = "middle,2015-03-01T00:00Z,0.035\n"
    assert measured(read(rows, unit="mg/m³")) == {"2015-03-01 00:00": 35}
    for hour, (unit, pm25) in enumerate([("mg/m³", 0.035), ("µg/m³", 35), ("μg/M3", "35")], -3):
        live.send(readings=[reading("middle", hour, pm25, unit=unit)])
        assert live.estimate(at(hour), MIDDLE).pm25 == 35
    for unit in ("grains", "ppm", "AQI"):
        with pytest.raises(UserError, match=f"in '{unit}'"):
            city_in(read(rows, unit=unit))
        (refusal,) = live.send(readings=[reading("middle", 0, 35, unit=unit)]).refusals
        assert f"unit is '{unit.lower()}'" in refusal.reason


def test_swapped_coordinates_are_refused_with_a_hint(read, live):
    folder = read("middle,2015-03-01T00:00Z,35\n", stations=STATIONS_CSV + "odd,116.4,39.9\n")
    assert "odd" not in [each["station_id"] for each in sent(folder, "stations")]
    listed = folder / "import-refusals.csv"
    assert "look swapped" in (
        listed.read_text() if listed.exists() else city_in(folder).refusals[0].reason
    )
    (refusal,) = live.send(stations=[{"station_id": "odd", "lat": 116.4, "lon": 39.9}]).refusals
    assert "look swapped" in refusal.reason


def test_the_same_station_and_hour_twice_is_one_reading_and_one_lesson(read, live):
    rows = "middle,2015-03-01T00:00Z,50\nwest,2015-03-01T00:00Z,40\n"
    once = [each.model_dump_json() for each in played(read(rows)).samples()]
    (folder := read(rows * 2)).with_name("data").rename(folder.with_name("earlier"))
    assert [each.model_dump_json() for each in played(folder).samples()] == once != []
    live.send(readings=all_read(-1))
    lessons = len(live.log[Topic.LEARNER])
    assert live.send(readings=all_read(-1), stations=STATIONS).duplicate == 6
    assert len(live.log[Topic.LEARNER]) == lessons


def test_a_correction_stands_when_the_old_value_comes_again(read, live):
    rows = "".join(f"middle,2015-03-01T09:00Z,{pm25}\n" for pm25 in (70, 74, 70))
    assert measured(read(rows)) == {"2015-03-01 09:00": 74}
    seen = []
    for pm25 in (70, 74, 70):
        live.send(readings=[reading("middle", -3, pm25)])
        estimate = live.estimate(at(-3), MIDDLE)
        seen.append((estimate.pm25, estimate.revision))
    assert seen == [(70, 1), (74, 2), (74, 2)]


def test_a_late_value_revises_its_hour_and_leaves_now_alone(live):
    live.send(readings=[*all_read(-8)[::2], *all_read(-1)])
    now, before = live.estimate(at(0), MIDDLE), live.estimate(at(-8), MIDDLE)
    live.send(readings=[reading("middle", -8, 99)])
    after = live.estimate(at(-8), MIDDLE)
    assert (after.pm25, after.revision) == (99, before.revision + 1)
    assert live.estimate(at(0), MIDDLE).revision == now.revision


def test_a_reading_a_year_ahead_is_refused_and_moves_no_clock(read, live):
    ahead = datetime.now(UTC) + 8760 * HOUR
    folder = read(f"middle,2015-03-01T00:00Z,35\nmiddle,{ahead:%FT%H:00Z},35\n")
    assert len(city_in(folder).hours) == 1
    receipt = live.send(readings=[reading("middle", -1, 30), reading("middle", 8760, 30)])
    assert [refusal.code for refusal in receipt.refusals] == ["ahead"]
    assert (live.estimate(at(0), MIDDLE).provisional, live.estimate(at(1), MIDDLE)) == (True, None)


def test_a_station_that_moves_leaves_its_past_behind(read, live):
    moved = {"lat": 39.903, "lon": 116.4}  # 3 km south
    stations = "id,lat,lon,since\nmiddle,39.93,116.4,\nmiddle,39.903,116.4,2015-03-01T10:00Z\n"
    pipeline = played(
        read("middle,2015-03-01T09:00Z,35\nmiddle,2015-03-01T10:00Z,36\n", stations=stations)
    )
    live.send(readings=[*all_read(-3), *all_read(-2)])
    live.send(stations=[MIDDLE | moved | {"since": at(-2).isoformat()}])
    live.send(stations=STATIONS)  # the old list again
    for each, hours in ((pipeline, pipeline.hours), (live, [at(-3), at(-2)])):
        assert [each.estimate(hour, MIDDLE).measured for hour in hours] == [True, False]
        assert [each.estimate(hour, moved).measured for hour in hours] == [False, True]


@pytest.mark.parametrize("first", [0, 5, 12])  # 12 is midnight in UTC
def test_a_folder_tells_whether_a_first_reading_is_a_days_mean(tmp_path, first):
    rows = [reading("middle", first + 24 * day, 55) for day in range(2)]
    rows += [reading("west", hour, 40 + hour % 3) for hour in range(first + 25)]
    rows += [reading("east", hour, 50 + hour % 3) for hour in range(first, first + 25)]
    pipeline = played(write_city(tmp_path / "town", town(), STATIONS, rows))
    assert [pipeline.estimate(at(first), each).measured for each in STATIONS] == [True, False, True]
    assert not pipeline.estimate(at(first + 24), MIDDLE).measured


SLIP = {"lat": 39.903}  # 3 km south
DATED = {"since": at(-2).isoformat()}


@pytest.mark.parametrize(
    "versions",
    [
        [[SLIP], [{}]],
        [[{}], [SLIP], [{}]],
        [[{}, SLIP | DATED], [{}]],
        [[SLIP, {"since": at(-1).isoformat()}], [SLIP, {"since": at(-9).isoformat()}]],
    ],
)
def test_a_mistyped_position_or_date_can_be_put_right(tmp_path, versions):
    live = Pipeline(tmp_path / "live", town(), at(0))
    for rows in versions:
        stations = [*STATIONS[::2], *(MIDDLE | row for row in rows)]
        city = city_in(write_city(tmp_path / "town", town(), stations, []))
        live.restart()
        live.send(**json.loads(next(city.station_batches())))
        live.send(readings=[each for hour in (-6, -2, 0) for each in all_read(hour)])
        live.tick(at(0.01))
    for hour in (-6, -2, 0):
        assert live.estimate(at(hour), MIDDLE).measured
        assert not live.estimate(at(hour), MIDDLE | SLIP).measured

    live.send(stations=[MIDDLE | SLIP | DATED])  # a true move, from a gateway
    live.send(**json.loads(next(city.station_batches())))
    assert live.estimate(at(0), MIDDLE | SLIP).measured


def test_a_position_that_was_stored_without_its_list_can_be_put_right(live, tmp_path):
    """Release 0.1.0 stored them all so. A gateway's move of another station must stand."""
    west, moved = STATIONS[0], {"lat": 39.95} | DATED
    slipped = {"station_id": "slipped", "lat": 39.95, "lon": 116.45}
    live.send(stations=[slipped | SLIP, west | moved])
    live.send(readings=[reading(name, -6, 50) for name in ("slipped", "west")])
    live.send(readings=all_read(0))
    city = city_in(write_city(tmp_path / "town", town(), [*STATIONS, slipped], []))
    live.send(**json.loads(next(city.station_batches())))
    live.tick(at(0.01))
    assert live.estimate(at(-6), slipped).measured
    assert not live.estimate(at(-6), slipped | SLIP).measured
    assert live.estimate(at(0), west | moved).measured


def sighted(pipeline, seed, tags, **request):
    """The time and cell that a photo is given, or the code of its refusal."""
    picture = Camera(seed).photo(40, 50, 0)
    block = b"\xff\xe1" + (len(tags) + 2).to_bytes(2) + tags
    before = len(pipeline.log[Topic.CROWD])
    verdict = post(pipeline, picture[:2] + block + picture[2:], f"phone {seed}", **request)
    sightings = [json.loads(each.value) for each in pipeline.log[Topic.CROWD][before:]]
    return next(((s["time"], s["cell"]) for s in sightings if "cell" in s), verdict.code)


NORTH, EAST = ("N", 39.93, 0.0, 0.0), ("E", 116.4, 0.0, 0.0)


@pytest.mark.parametrize(
    "position", [{"lat": ("N", 0.0, 0.0, 0.0), "lon": ("E", 0.0, 0.0, 0.0)}, {"lon": EAST}]
)
def test_an_exif_position_of_zeros_or_half_a_pair_is_none(live, position):
    tags = exif("2025:03:01 12:00:00", **position)
    assert sighted(live, 0, tags) == "no-position"
    assert sighted(live, 1, tags, **BETWEEN)[1] == town().cells.at(**BETWEEN)


def test_an_exif_time_is_local_and_the_requests_instant_wins(live):
    tags, cell = exif("2025:03:01 16:51:00", lat=NORTH, lon=EAST), town().cells.at(39.93, 116.4)
    assert sighted(live, 0, tags) == ("2025-03-01T08:51:00Z", cell)
    assert sighted(live, 1, tags, time=at(-8)) == ("2025-03-01T04:00:00Z", cell)
