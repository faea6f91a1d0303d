import asyncio
import json
from contextlib import aclosing
from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazegrid.http.budgets import ByteBudget
from hazegrid.http.usage import Usage
from hazegrid.messages.public import Alert
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.api.costs import QueryQueues
from hazegrid.pipeline.api.maps import MapReader
from hazegrid.pipeline.api.routes import stream as route
from hazegrid.pipeline.api.stream import Stream
from hazegrid.pipeline.api.stream.broadcast import MAX_ALERTS_WAITING, Subscriber
from hazegrid.pipeline.api.stream.position import MAX_TILES, StreamPosition, TileVersion
from hazegrid.pipeline.api.stream.tiles import Tile
from hazegrid.runtime.bus import Envelope
from tests.api.maps import Memory, hour_map, stored, tiles_of
from tests.support.cities import NOON, at, town

WIDE = town(bbox=(116.0, 39.9, 117.2, 39.92))  # three tiles in a row
FIRST_TILE = {"bbox": "116.0,39.9,116.02,39.901"}


def received(events, count):
    """Each as its hour, revision and tile."""
    return [
        ((datetime.fromisoformat(e["time"]) - NOON) // timedelta(hours=1), e["revision"], e["tile"])
        for e in islice(events, count)
    ]


def whole(hours, revision=1):
    return [(hours, revision, tile) for tile in range(3)]


def test_a_fresh_replica_starts_with_the_same_state_as_an_old_one(site_of):
    site = site_of(WIDE)
    old = site.replica()
    site.publish(hour_map(WIDE, 0), hour_map(WIDE, 1), hour_map(WIDE, 0, revision=2))
    with site.listening(old) as one, site.listening(site.replica()) as other:
        state = [*islice(one, 3)]
        assert state == [*islice(other, 3)]
        assert received(state, 3) == whole(1)
        site.publish(hour_map(WIDE, 2))
        assert received(one, 3) == received(other, 3) == whole(2)


def test_another_replica_resumes_in_the_middle_of_a_map_and_sends_the_hours_missed(site_of):
    site = site_of(WIDE)
    site.publish(hour_map(WIDE, 0))
    with site.listening(site.replica()) as events:
        last_id = [*islice(events, 2)][-1]["event_id"]
    site.publish(hour_map(WIDE, 1), hour_map(WIDE, 2))
    with site.listening(other := site.replica(), last_id) as events:
        missed = [*islice(events, 7)]
        assert received(missed, 7) == [(0, 1, 2), *whole(1), *whole(2)]
    with site.listening(other, after=missed[-1]["event_id"]) as events:
        site.publish(hour_map(WIDE, 2, revision=2))
        assert received(events, 3) == whole(2, 2)
    for foreign in ("nonsense", "99999999.1x3,@"):
        with site.listening(other, foreign) as events:
            assert received(events, 3) == whole(2, 2)


def test_a_box_gets_only_its_cells_and_still_hears_each_map_end(site_of):
    site = site_of(WIDE)
    site.publish(hour := hour_map(WIDE, 0))
    with site.listening(site.replica(), **FIRST_TILE) as events:
        own, end = islice(events, 2)
    assert (own["cells"], own["pm25"]) == ([0, 1], hour.columns["pm25"][:2].tolist())
    assert (own["last_tile"], end["last_tile"], end["cells"]) == (False, True, [])


@pytest.mark.parametrize("behind", [1, 5])
def test_an_old_map_arrives_aged_as_queries_give_it(site_of, behind):
    site, now = site_of(WIDE), (datetime.now(UTC) - NOON) // timedelta(hours=1)
    site.publish(hour_map(WIDE, now - behind, age=0.4))
    with site.listening(http := site.replica(live=True)) as events:
        tile = next(events)
    lat, lon = WIDE.cells.centre(tile["cells"][0])
    point = http.get("/v1/estimate", params={"lat": lat, "lon": lon}).json()
    assert tile["evidence_age_hours"][0] == point["evidence_age_hours"] >= behind + 0.4
    assert tile["stale"][0] == point["stale"] == (behind == 5)
    assert tile["hours_behind"] == round(point["evidence_age_hours"] - 0.4)


def test_a_heartbeat_event_is_sent_only_if_asked_for(site_of, monkeypatch):
    for name in ("COMMENT", "EVENT"):
        monkeypatch.setattr(route, name, getattr(route, name)._replace(seconds=0.01))
    http = site_of(WIDE).replica()
    for query, expected in (("", ": still here"), ("?heartbeat=true", "event: heartbeat")):
        with http.stream("GET", f"/v1/stream{query}") as response:
            assert [*islice(response.iter_lines(), 3)][2] == expected


def test_a_message_of_a_newer_release_is_skipped():
    tile = tiles_of(WIDE, hour_map(WIDE, 0, revision=5))[0]
    newer = tile.encode().replace(b'"version":1', b'"version":2')
    bus, stream = on_a_bus(Memory())

    async def listen():
        async with aclosing(events_of(stream)) as events:
            await anext(events)
            for value in (newer, b"{", tile.model_copy(update={"revision": 1}).encode()):
                bus.send(Envelope(Topic.INFERENCE, tile.key, value))
            return data_of(await anext(events))

    assert asyncio.run(listen())["revision"] == 1


class Bus:
    def follow(self, topic, follower):
        self.send = follower


def on_a_bus(store):
    return (bus := Bus()), Stream(bus, MapReader(store, None), QueryQueues())


async def events_of(stream):
    event = b""
    async with aclosing(stream.events(WIDE, Usage("", ByteBudget(10**6)))) as pieces:
        async for piece in pieces:
            if (event := event + piece).endswith(b"\n\n"):
                yield event
                event = b""


def data_of(event):
    return json.loads(event.partition(b"data: ")[2])


def one_cell(hours, revision, tile):
    return hour_map(WIDE, hours, revision=revision, cells=[44 * tile])


NEWS = st.tuples(st.integers(0, 2), st.integers(1, 4), st.integers(0, 1))


@given(st.lists(NEWS, max_size=3), st.lists(st.tuples(NEWS, st.booleans()), max_size=15))
def test_no_tiles_revision_goes_back_whatever_history_holds_and_the_topic_repeats(archived, news):
    stored(store := Memory(), WIDE, [one_cell(*each) for each in archived])
    bus, stream = on_a_bus(store)

    async def listen():
        sent = []
        async with aclosing(events_of(stream)) as events:
            await anext(events)
            for number, (each, client_keeps_up) in enumerate([*news, ((0, 1, 0), True)], 1):
                bus.send(Envelope.of(tiles_of(WIDE, one_cell(*each))[0]))
                if client_keeps_up:  # it reads as far as a marker in the third tile
                    bus.send(Envelope.of(tiles_of(WIDE, one_cell(0, 100 + number, 2))[0]))
                    while (tile := data_of(await anext(events)))["tile"] != 2:
                        sent.append(tile)
        return received(sent, None)

    revisions = {}
    for hours, revision, tile in asyncio.run(listen()):
        assert revision > revisions.get((hours, tile), 0)
        revisions[hours, tile] = revision
    assert all(revisions[hours, tile] >= revision for (hours, revision, tile), _ in news)


def test_a_client_that_reads_nothing_holds_no_one_up_and_then_gets_the_newest():
    bus, stream = on_a_bus(Memory())

    async def listen():
        async with aclosing(events_of(stream)) as slow, aclosing(events_of(stream)) as quick:
            await anext(slow), await anext(quick)
            for revision in range(1, 50):
                bus.send(Envelope.of(tiles_of(WIDE, one_cell(0, revision, 0))[0]))
                assert data_of(await anext(quick))["revision"] == revision
            return data_of(await anext(slow))["revision"]

    assert asyncio.run(listen()) == 49


def test_what_waits_for_a_listener_is_bounded():
    async def fall_behind():
        listener = Subscriber()
        for hours in range(MAX_TILES + 50):
            listener.offer(Tile(tiles_of(WIDE, one_cell(hours, 1, 0))[0].encode()))
        for _ in range(MAX_ALERTS_WAITING + 1):
            assert not listener.ended
            listener.offer(Alert.model_construct())
        return listener

    listener = asyncio.run(fall_behind())
    assert [tile.stamp.time for tile in listener.tiles.values()] == [
        *map(at, range(50, MAX_TILES + 50))
    ]
    assert listener.ended


@given(
    st.dictionaries(
        st.integers(0, MAX_TILES - 1),
        st.builds(TileVersion, st.integers(1, 10**8 - 1), st.integers(0, 3)),
    ),
    st.dictionaries(
        st.sampled_from(["map", "forecast"]), st.sampled_from(["", "20250301T1200Z-000001-~"])
    ),
)
def test_a_position_survives_being_an_id(tiles, alert):
    assert StreamPosition.parse(str(StreamPosition(tiles, alert))) == StreamPosition(tiles, alert)


def test_a_backfills_maps_are_not_streamed_even_if_they_are_the_newest(site_of):
    site = site_of(WIDE)
    with site.listening(site.replica()) as events:
        past = [
            each.model_copy(update={"past": True}) for each in tiles_of(WIDE, hour_map(WIDE, 0))
        ]
        site.bus.publish([*map(Envelope.of, past)])
        site.publish(hour_map(WIDE, 1))
        assert received(events, 3) == whole(1)
