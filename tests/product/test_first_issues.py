"""`replay --out` gives each hour as it was first issued."""

from contextlib import ExitStack

import pytest

from hazegrid.pipeline.api.service import HistoryWriter
from hazegrid.pipeline.ingest.replay import reserve_region
from hazegrid.storage.history import History
from hazegrid.storage.history.first_issues import FirstIssues
from hazegrid.storage.store import open_store
from hazegrid.tools.point_table import point_rows
from tests.api.maps import Memory, hour_map, same, tiles_of
from tests.support.cities import (
    BETWEEN,
    STATIONS,
    all_read,
    at,
    read_table,
    town,
    write_city,
    write_table,
)
from tests.support.kafka import fleet
from tests.support.processes import hazegrid

TOWN = town()
CELLS = [3, 4]
REVISED = 7  # it starts a time bin


def write_reported_city(folder, last_hour):
    """Three phones report smoke, and are then judged. A fourth has their bin weighed again."""
    hours = range(last_hour + 1)
    write_city(folder, TOWN, STATIONS, [each for hour in hours for each in all_read(hour)])
    reports = [
        {"time": at(hour).isoformat(), **BETWEEN, "device_id": device, "type": "smoke"}
        for hour, devices in {REVISED - 2: "abc", REVISED: "abc", REVISED + 1: "d"}.items()
        for device in devices
        if hour in hours
    ]
    write_table(folder / "reports.csv", reports)
    return folder


def replayed(city, *options, env=None):
    points = write_table(city / "points.csv", [{"id": "here", **BETWEEN}])
    hazegrid("replay", city, "--at", points, "--out", city / "out.csv", *options, env=env)
    return read_table(city / "out.csv")


@pytest.fixture(scope="module")
def without_hindsight(tmp_path_factory):
    return replayed(write_reported_city(tmp_path_factory.mktemp("cut"), REVISED))


@pytest.mark.parametrize("runner", ["embedded", pytest.param("kafka", marks=pytest.mark.kafka)])
def test_later_reports_revise_history_but_not_the_file(
    runner, without_hindsight, request, tmp_path
):
    city, store = write_reported_city(tmp_path / "city", REVISED + 3), tmp_path / "store"
    with ExitStack() as stack:
        if runner == "kafka":
            services = fleet(request.getfixturevalue("brokers"), "first.", tmp_path)
            rows = replayed(city, "--kafka", env=stack.enter_context(services).env)
        else:
            rows = replayed(city, "--data", store)
    assert rows[: REVISED + 1] == without_hindsight
    revised = History(open_store(str(store)), "town").read(at(REVISED))
    assert revised.columns["pm25"][0] != float(rows[REVISED]["pm25"])


def archived(store, maps):
    service = HistoryWriter(store)
    for tile in (tile for each in maps for tile in tiles_of(TOWN, each)):
        service.handle(tile)


def test_the_first_issue_outlasts_revisions_repeats_and_packing():
    firsts = [hour_map(TOWN, hours, cells=CELLS, dispute=1) for hours in (0, 1, 40, 80)]
    revisions = [hour_map(TOWN, h, cells=CELLS, revision=n) for h in (0, 40, 80) for n in (2, 3)]
    reserve_region(store := Memory(), TOWN, "records")
    archived(store, [*firsts, *revisions] * 2)
    found = FirstIssues(store, "town").between(at(0), at(99), firsts[0].columns["cells"])
    assert all(same(*pair) for pair in zip(firsts, found, strict=True))
    assert same(History(store, "town").read(at(0)), revisions[1])


@pytest.mark.parametrize("replay", [False, True])
def test_a_live_map_keeps_no_first_issues(replay):
    store = Memory()
    if replay:  # its folder is served afterwards
        reserve_region(store, TOWN, "records")
    archived(store, [hour_map(TOWN, 0, provisional=replay), hour_map(TOWN, 0, revision=2)])
    assert [key for key in store.objects if "first-issues" in key] == []


def test_the_file_ends_with_the_dispute():
    archived(store := Memory(), [hour_map(TOWN, 1, cells=CELLS, dispute=[0, 3])])
    hours = range(TOWN.hour_of(at(0)), TOWN.hour_of(at(2)))
    header, blank, _, plain, foggy = point_rows(
        FirstIssues(store, "town"), TOWN, hours, {"a": 3, "b": 4}
    )
    assert header[-3:] == ["from_events", "disputed", "dispute_cause"]
    assert [row[-2:] for row in (blank, plain, foggy)] == [["", ""], ["false", ""], ["true", "fog"]]
