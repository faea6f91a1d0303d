"""A wall clock that is wrong for a while stops no feed, and makes none skip hours."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazegrid.domain.errors import Refused
from hazegrid.pipeline.ingest.feeds.backfill import needs_backfill
from hazegrid.pipeline.ingest.feeds.open_meteo import OpenMeteo
from hazegrid.pipeline.ingest.feeds.openaq import OpenAQ
from hazegrid.pipeline.ingest.feeds.overpass import Overpass
from hazegrid.pipeline.ingest.feeds.quota import QuotaUsage, RatePolicy
from hazegrid.pipeline.ingest.feeds.sensor_community import SensorCommunity
from tests.feeds.services import HOUR, Answer, hourly, location, node, posted
from tests.support.cities import NOON, at

MINUTE, DAY = timedelta(minutes=1), 24 * HOUR
YEAR = 365 * DAY

pytestmark = pytest.mark.parametrize("error", [YEAR, 3 * DAY, 2 * HOUR, -3 * DAY, -YEAR], ids=str)


@pytest.mark.parametrize("restarts", [False, True])
def test_openaq_gives_every_hour(services, replica, wall, error, restarts):
    one, sent = replica(OpenAQ), set()
    for hour in range(6):
        services.locations = [location(n, 39.9, 116.4 + n / 100, n == 1, at(hour)) for n in (1, 2)]
        for sensor in (10, 20):
            services.hours[sensor].append(hourly(at(hour - 1), 40))
        one = replica(OpenAQ) if restarts else one
        sent |= {*one.poll(wall(at(hour) + error * (hour in (1, 2, 3)))).values}
    assert sent == {(f"openaq-{n}", at(hour).isoformat()) for n in (1, 2) for hour in range(-1, 5)}
    assert (one.status.succeeded, one.status.newest) == (at(5), at(4))


def test_open_meteo_gives_every_hour(replica, wall, error):
    one = replica(OpenMeteo)
    one.poll(wall(NOON))
    one.poll(wall(at(1) + error))
    assert {at(hour).isoformat() for hour in range(10)} <= {
        row["time"] for row in one.poll(wall(at(9))).weather
    }
    assert one.metric("newest_seconds") == at(9).timestamp()


def test_sensor_community_keeps_its_samples(services, replica, wall, error):
    one = replica(SensorCommunity)
    for minutes, is_wrong in ((0, False), (5, True), (10, False), (15, False)):
        services.posts = [posted(1, now := NOON + minutes * MINUTE, minutes)]
        sent = one.poll(wall(now + error * is_wrong))
    assert sent.values == {("sensor-community-1", NOON.isoformat()): 5}


def test_overpass_is_refreshed(services, replica, wall, error):
    one = replica(Overpass)
    services.elements = [node(39.9, 116.4, shop="x")]
    assert one.poll(wall(NOON + error)).pois
    services.elements *= 2
    assert one.poll(wall(NOON + 34 * DAY)).pois


def test_a_restart_sees_how_long_it_was_stopped(replica, wall, error):
    (one := replica(OpenMeteo)).poll(wall(NOON + error))
    assert needs_backfill(one.feed, NOON + DAY)


@pytest.mark.parametrize(("status", "seconds"), [(429, 60), (403, 3600)])
def test_a_pause_or_a_ban_lasts_no_longer_than_it_should(
    services, replica, wall, error, status, seconds
):
    services.locations, services.hours[10] = [location(1, 39.9, 116.4)], [hourly(at(-2), 40)]
    services.instead["locations"].append(Answer("", status))
    one = replica(OpenAQ)
    one.poll(wall(NOON + error))
    one.poll(wall(NOON))
    one.poll(wall(NOON + timedelta(seconds=seconds) + OpenAQ.period))
    assert one.status.newest == at(-2)


@given(calls=st.lists(st.integers(1, 10), max_size=20))
def test_calls_counted_by_a_wrong_clock_run_out_within_their_period(error, calls):
    spent, policy, now = QuotaUsage(), RatePolicy({600: 40}, 100, 10), NOON.timestamp()
    for each in calls:
        spent.take(policy, each, now + error.total_seconds())
    spent.take(policy, 41, now)
    assert spent.take(policy, 40, now + 1.05 * DAY.total_seconds()) == 0


def test_what_a_slow_clock_sent_too_late_goes_again_as_a_backfill(services, replica, error):
    services.locations = [location(1, 39.9, 116.4, last=NOON + error)]
    services.hours[10] = [hourly(at(-2) + error, 40)]
    one = replica(OpenAQ)
    send = one.send

    def by_the_regions_clock(region, batch_id, batch, timeout):
        receipt = send(region, batch_id, batch, timeout)
        if b'"live"' in batch and error < -2 * DAY:
            receipt.refuse(None, Refused("too-late", "it is over 48 hours old"))
        return receipt

    one.send = by_the_regions_clock
    modes = [batch["mode"] for batch in one.poll(NOON + error).batches if batch["readings"]]
    assert modes == (["live", "backfill"] if error < -2 * DAY else ["live"])
