"""Costly, slow and stalled requests, against the website on a real socket."""

import json
import socket
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazegrid.cityfiles import districts
from hazegrid.domain.errors import UserError
from hazegrid.http import bodies, budgets, connections, middleware
from hazegrid.messages.public import Alert
from hazegrid.pipeline.api import costs, paging
from hazegrid.pipeline.api.export import routes, tables, values
from hazegrid.pipeline.api.paging import cursor, page_of_files
from hazegrid.pipeline.api.stream import stream
from hazegrid.pipeline.api.wanted import best_cells
from hazegrid.storage.alerts import AlertLog, StandingAlerts
from hazegrid.storage.history import History, HourMap
from tests.api.maps import hour_map, stored
from tests.support.cities import MIDDLE, at, town
from tests.support.processes import eventually

TOWN = town()
FINE = town(cell_km=0.08)  # its map is 3 MB
SQUARE = [[116.3, 39.85], [116.4, 39.85], [116.4, 39.9], [116.3, 39.9]]


def district(*rings):
    feature = {"geometry": {"type": "Polygon", "coordinates": rings}, "properties": {"name": "a"}}
    return json.dumps({"type": "FeatureCollection", "features": [feature]}).encode()


@pytest.fixture
def served(site_of):
    def serve(region=TOWN, hours=1):
        site = site_of(region)
        stored(site.store, region, [hour_map(region, hour) for hour in range(hours)])
        return site.replica()

    return serve


@pytest.fixture
def send(served):
    """Opens a socket that sends so much and no more, and has little room for an answer."""

    def send(client, request):
        opened = stack.enter_context(socket.socket())
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        opened.settimeout(60)
        opened.connect((client.base_url.host, client.base_url.port))
        opened.sendall(request)
        return opened

    with ExitStack() as stack:
        yield send


def get(path):
    return f"GET {path} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n".encode()


def half_a_body(size):
    head = f"POST /v1/export HTTP/1.1\r\nHost: test\r\nContent-Length: {2 * size}\r\n\r\n"
    return head.encode() + b" " * size


def rest(opened):
    received = bytearray()
    with suppress(ConnectionResetError):
        while piece := opened.recv(2**16):
            received += piece
    return received


def peak_megabytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def test_stalled_bodies_and_downloads_deny_no_one_an_export(served, send):
    client = served(FINE)
    for _ in range(3):
        send(client, half_a_body(10))
        assert send(client, get("/v1/export")).recv(12) == b"HTTP/1.1 200"
    assert client.post("/v1/export", content=district(SQUARE)).is_success


def test_a_stalled_body_makes_way_for_another_and_is_told_why(served, send, monkeypatch):
    monkeypatch.setattr(routes, "MAX_BYTES_ARRIVING", 100_000)
    monkeypatch.setattr(budgets, "STALLED_SECONDS", 0)
    stalled = send(client := served(), half_a_body(100_000))
    stalled.setblocking(False)

    def answer_to_the_stalled():
        assert client.post("/v1/export", content=district(SQUARE).ljust(60_000)).is_success
        with suppress(BlockingIOError):
            return stalled.recv(12)

    assert eventually(answer_to_the_stalled) == b"HTTP/1.1 503"


def test_an_unread_answer_makes_way_for_another(served, send, monkeypatch):
    monkeypatch.setattr(middleware, "MAX_UNREAD_BYTES", 4_000_000)
    monkeypatch.setattr(budgets, "STALLED_SECONDS", 0)
    stalled = send(client := served(FINE), get("/v1/grid"))
    assert stalled.recv(12) == b"HTTP/1.1 200"
    whole = client.get("/v1/grid", headers={"Accept-Encoding": "identity"})
    assert len(whole.json()["cells"]) == FINE.cells.count
    assert len(rest(stalled)) < len(whole.content) / 2


def test_a_client_that_stops_is_given_up_on(served, send, monkeypatch):
    monkeypatch.setattr(connections, "HEAD_SECONDS", 0.3)
    monkeypatch.setattr(connections, "UNREAD_SECONDS", 0.01)
    monkeypatch.setattr(bodies, "SILENT_SECONDS", 0.01)
    unread = send(client := served(FINE), get("/v1/grid"))
    assert unread.recv(12) == b"HTTP/1.1 200"
    assert send(client, half_a_body(10)).recv(12) == b"HTTP/1.1 408"
    assert rest(send(client, b"")) == rest(send(client, get("/")[:20])) == b""
    assert not rest(unread).endswith(b"}")


def test_an_export_stops_when_its_client_goes_or_its_time_is_up(served, send, monkeypatch):
    client, started, stopped = served(), threading.Event(), threading.Event()

    def endless_sheets(history, plan, check):
        started.set()
        try:
            while True:
                [*values.span_values(history, plan, check)]
        finally:
            stopped.set()

    monkeypatch.setattr(routes, "span_values", endless_sheets)
    with send(client, get("/v1/export")):
        assert started.wait(60)
    assert stopped.wait(60)
    monkeypatch.setattr(routes, "MAX_SECONDS", 0)
    assert "it took over" in client.get("/v1/export").json()["detail"]


@pytest.mark.parametrize("format", ["csv", "geotiff"])
@pytest.mark.parametrize("per", ["hour", "day"])
def test_an_export_is_the_same_however_little_is_held_at_once(served, monkeypatch, format, per):
    client, query = served(hours=20), {"format": format, "per": per}
    whole = client.get("/v1/export", params=query).content
    monkeypatch.setattr(values, "CELL_HOURS_AT_ONCE", 7 * 256)
    monkeypatch.setattr(tables, "BATCH_ROWS", 50)
    assert client.get("/v1/export", params=query).content == whole


def test_large_maps_are_made_one_at_a_time_and_all_are_served(served, monkeypatch):
    monkeypatch.setattr(costs, "LARGE_BYTES_AT_ONCE", costs.map_bytes(FINE))
    client, read, reading, at_once = served(FINE), History.read, set(), []

    def counted(*arguments):
        reading.add(own := object())
        try:
            return read(*arguments)
        finally:
            at_once.append(len(reading))
            reading.remove(own)

    monkeypatch.setattr(History, "read", counted)
    with ThreadPoolExecutor(8) as pool:
        answers = [*pool.map(client.get, ["/v1/grid"] * 8)]
    assert ([each.status_code for each in answers], at_once) == ([200] * 8, [1] * 8)


def test_huge_heads_and_cursors_are_refused(served, send):
    client = served()
    assert client.get("/v1/scales?" + "a=1&" * 101).status_code == 431
    assert client.get("/v1/scales", headers={"Cookie": "a" * 25_000}).status_code == 431
    assert client.get("/v1/scales", headers={"Cookie": "a" * 20_000}).is_success
    assert send(client, get("/")[:-2] + b"a: b\r\n" * 200).recv(12) == b"HTTP/1.1 400"
    every_station = "&".join(f"station={n:0128}" for n in range(500))
    assert send(client, get(f"/v1/past/town/readings?{every_station}")).recv(12) == b"HTTP/1.1 404"
    where = {"lat": MIDDLE["lat"], "lon": MIDDLE["lon"]}
    assert client.get("/v1/history", params=where | {"after": cursor(10**30)}).status_code == 422


def test_malformed_districts_are_refused_at_their_first_fault(served):
    with pytest.raises(UserError, match=r"coordinates\.0\.0\.0: [^;]*$"):
        districts.read_districts(district(*[[["x", "y"]] * 100] * 100), TOWN.cells, "name")
    answer = served().post("/v1/export", content=district([[]] * 400_000))
    assert (answer.status_code, "simplify" in answer.json()["detail"]) == (413, True)


def test_a_comb_has_the_cells_under_its_teeth_up_to_a_limit(monkeypatch):
    monkeypatch.setattr(districts, "CROSSINGS_AT_ONCE", 50)
    cells, quarter = TOWN.cells, TOWN.cells.step_degrees[0] / 4
    lons = cells.centres(np.arange(0, 16, 2))[1]
    tooth = [(-quarter, 39.8), (-quarter, 40), (quarter, 40), (quarter, 39.8)]
    comb = [(lon + east, lat) for lon in lons for east, lat in tooth]
    (found,) = districts.read_districts(district(comb), cells, "name")
    columns = np.arange(cells.count) % cells.columns
    assert found.cells.tolist() == np.flatnonzero((columns < 16) & (columns % 2 == 0)).tolist()
    monkeypatch.setattr(districts, "MAX_CROSSINGS", 100)
    with pytest.raises(UserError, match="cross rows of cells over 100 times"):
        districts.read_districts(district(comb), cells, "name")


def test_wanted_cells_of_a_long_thin_region_need_no_square_matrix():
    cells = town(bbox=(116, 36, 116.001, 40), cell_km=0.05).cells
    numbers, ranked = np.arange(cells.count), []
    high = np.where(numbers == 9000, 500.0, 20)
    columns = {"cells": numbers, "low": numbers * 0, "high": high, "measured": numbers < 0}
    best = best_cells(HourMap(None, columns), cells, 0.5, numbers >= 0)
    assert peak_megabytes(lambda: ranked.extend(islice(best, 2))) < 10
    assert ranked[0][0] == 9000


@given(
    st.lists(st.sets(st.integers(1, 19)), max_size=6),
    st.integers(1, 8),
    st.integers(0, 30),
    st.integers(1, 4),
)
def test_pages_of_files_give_each_wanted_item_once_and_in_order(files, limit, scanned, one_in):
    # A file's items run on among the next one's.
    held = {f"{n}0.": [f"{10 * n + i:02}.{n}" for i in items] for n, items in enumerate(files)}
    found, after = [], None

    def wanted(item):
        return int(item[:2]) % one_in == 0

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(paging, "MAX_SCANNED", scanned)
        for _ in range(200):
            page, after = page_of_files(held, wanted, str, after, limit)
            assert len(page) <= limit
            found += page
            if not after:
                break
    assert not after
    assert found == sorted(item for items in held.values() for item in items if wanted(item))


def test_a_page_reads_only_the_files_that_it_needs():
    read = []

    def items(number):
        read.append(number)
        yield from (f"{number}/{item}" for item in range(3))

    files = {f"{number}/": items(number) for number in range(9)}
    assert page_of_files(files, bool, str, cursor("4/1"), 2) == (["4/2", "5/0"], cursor("5/0"))
    assert read == [3, 4, 5]


def test_alerts_of_many_months_come_whole_in_pages_and_on_the_stream(site_of, monkeypatch):
    monkeypatch.setattr(paging, "MAX_SCANNED", 1)
    monkeypatch.setattr(stream, "ALERTS_AT_ONCE", 2)
    air = {"place": "a", "above": 1, "pm25": 2, "low": 1, "high": 3, "state": "raised"}
    where = {"region": "town", "cell": 1, "lat": 39.9, "lon": 116.4, "simulated": False}
    alerts = [
        Alert(id=f"{at(hours + 3):%Y%m%dT%H%MZ}-0", time=at(hours), live=True, **air, **where)
        for hours in range(-13 - 24 * 70, 24 * 20, 24 * 5)  # one is sent in the month after its own
    ]
    (log := AlertLog((site := site_of(TOWN)).store, "town")).add(alerts)
    log.save_standing(StandingAlerts(through=alerts[-1].id))
    client, query, paged = site.replica(), {"start": "2020-01-01", "end": "2030-01-01"}, []
    while query.get("after", True):
        page = client.get("/v1/alerts", params=query).json()
        paged += [each["id"] for each in page["alerts"]]
        query["after"] = page["next"]
    assert paged == [each.id for each in alerts]
    with site.listening(client, "@0") as events:
        assert [each["id"] for each in islice(events, 7)] == paged[-7:]
