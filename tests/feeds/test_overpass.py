import json
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from hazegrid.domain.records import Poi
from hazegrid.pipeline.ingest.feeds.overpass import REFRESH, Overpass
from hazegrid.pipeline.ingest.feeds.quota import Quota
from tests.feeds.services import HOUR, Answer, node
from tests.support.cities import NOON, at, town

MINUTE = timedelta(minutes=1)
SHOPS = [node(39.9, 116.4, shop="bakery")] * 30
LARGEST = {"bbox": (113.0, 37.3, 119.98, 42.68), "cell_km": 1.25}


def counts(sent):
    return sorted((poi["category"], poi["count"]) for poi in sent.pois)


def boxes(services):
    return [re.search(r"bbox:(.*?)]", each.query["data"])[1] for each in services.requests]


def test_a_recorded_way_counts_at_its_centre(services, replica, recorded):
    rome = town(bbox=(12.45, 41.85, 12.55, 41.95))
    services.elements = json.loads(recorded("overpass/way-03.json"))["elements"]
    (poi,) = (Poi.model_validate(p, context=rome) for p in replica(Overpass, rome).poll(NOON).pois)
    assert (poi.category, poi.count) == ("shop", 1)
    assert rome.cells.at(poi.lat, poi.lon) == rome.cells.at(41.8954998, 12.5032265)
    assert boxes(services) == ["41.8500000,12.4500000,41.9500000,12.5500000"]


def test_places_that_have_gone_become_zero_but_a_failure_erases_none(services, replica, recorded):
    kiosk, nowhere = node(39.91, 116.4, amenity="fuel", shop="kiosk"), {"tags": {"shop": "x"}}
    services.elements = [*SHOPS, kiosk, nowhere]
    assert counts(replica(Overpass).poll(NOON)) == [("fuel", 1), ("shop", 30)]

    whole = services.places(services.requests[0].query["data"])
    for answer in (
        Answer(recorded("overpass/remark-runtime-error-01.json")),
        Answer(whole[: whole.index("\t\t32")]),  # it timed out
        Answer("@lat\t@lon\t@count\n" + "\t\t0\n" * 10),
        Answer(whole, cut=True),
        Answer(""),
        Answer("<html>Too busy</html>", 504),
    ):
        services.instead["interpreter"].append(answer)
        assert not (one := replica(Overpass)).poll(NOON + REFRESH).pois
        assert one.status.failure

    services.elements = [*SHOPS, node(39.91, 116.41, man_made="works")]
    assert not replica(Overpass).poll(NOON + REFRESH - HOUR).pois
    assert counts(replica(Overpass).poll(NOON + REFRESH)) == [("factory", 1), ("fuel", 0)]
    assert len(services.requests) == 8


def test_a_box_with_no_place_is_a_failure(replica):
    (one := replica(Overpass)).poll(NOON)
    assert one.status.failure == "empty"


def test_a_large_box_is_asked_in_parts_and_only_missing_ones_again(services, replica):
    one = replica(Overpass, town(bbox=(116.2, 39.8, 116.6, 40.1)))
    services.elements = [node(lat, lon, shop="x") for lat in (39.8, 40.1) for lon in (116.2, 116.6)]
    services.instead["interpreter"].append(Answer("", 400))
    assert not one.poll(NOON).pois
    assert counts(one.poll(NOON + MINUTE)) == [("shop", 1)] * 3
    assert counts(one.poll(at(2))) == [("shop", 1)]
    assert not one.poll(at(24 * 29)).pois
    asked = boxes(services)
    assert (len(asked), len(set(asked)), asked[-1]) == (5, 4, asked[0])


@pytest.mark.parametrize(
    "answer",
    [
        Answer("@lat\t@lon\t@count\n39.9\t116.4\t\n" + "\t\t0\n" * 10),
        Answer("<html>Too busy</html>", 504),
        Answer(b"x" * 1_200_000),
        Answer(b"x" * 8_000_000),
    ],
    ids=["small", "failing", "large", "too large"],
)
def test_the_largest_boxes_together_keep_to_the_policy(
    services, replica, wall, monkeypatch, answer
):
    services.instead["interpreter"] += [answer] * 400
    queries, received, settle = Counter(), Counter(), Quota.settle

    def note(allowance, size):
        received[hour] += size
        settle(allowance, size)

    monkeypatch.setattr(Quota, "settle", note)
    for hour in range(30):
        for name in "abcde":  # each as if just restarted
            replica(Overpass, town(name, **LARGEST), name).poll(
                wall(at(hour) + 2 * ord(name) % 10 * MINUTE)
            )
        queries[hour] = len(services.requests) - queries.total()
    for first in range(6):
        day = range(first, first + 25)
        assert sum(queries[hour] for hour in day) < 100
        assert sum(received[hour] for hour in day) < 10_000_000
    assert queries[0]
    assert sum(queries[hour] for hour in range(25, 30))  # and it goes on the next day


def test_the_largest_box_is_filled_from_the_middle(services, replica):
    services.elements = [node(39.9, 116.4, shop="x"), node(37.31, 113.01, office="x")]
    assert counts(replica(Overpass, town(**LARGEST)).poll(NOON)) == [("shop", 1)]


def test_two_queries_never_run_at_once(store):
    allowance = Quota(store, "overpass", Overpass.policy)
    with ThreadPoolExecutor(4) as pool:
        waits = list(pool.map(lambda _: allowance.take(1, 1e9), range(4)))
    assert waits.count(0) == 1
    allowance.settle(1000)
    assert allowance.take(1, 1e9) == 0


@pytest.mark.parametrize("status", [406, 429])
@pytest.mark.parametrize(("headers", "seconds"), [({}, 60), ({"Retry-After": 1}, 30)])
def test_a_refusal_pauses_every_region(services, replica, store, wall, status, headers, seconds):
    services.instead["interpreter"].append(Answer("", status, headers))
    replica(Overpass).poll(wall(NOON))
    replica(Overpass, town("other"), "two").poll(NOON)
    assert len(services.requests) == 1
    assert Quota(store, "overpass", Overpass.policy).take(1, NOON.timestamp()) == seconds
