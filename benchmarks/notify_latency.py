"""Seconds from posting a reading until its crossing has reached mail, a webhook and a phone.

Arguments: [embedded | kafka] [PHONES]

Every server is local, so the figures leave out the time that a real one takes. The last crossing
is pushed to PHONES (3,000) phones, among 100,000 subscriptions that it does not concern.
"""

import secrets
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager, nullcontext, redirect_stdout
from pathlib import Path

from benchmarks.rig import need_a_broker
from benchmarks.targets import at_most, parts, report
from hazegrid.domain.subscriptions import Subscription
from hazegrid.storage.store import FolderStore
from hazegrid.storage.subscriptions import shard_of, update_shard
from tests.support.broker import under_java
from tests.support.cities import town
from tests.support.notified import PLACE, THRESHOLDS, notified_site
from tests.support.processes import eventually, get

MAX_SECONDS = 5
SUBSCRIPTIONS = 100_000


@contextmanager
def site_on(runner):
    with tempfile.TemporaryDirectory() as name, redirect_stdout(sys.stderr):
        broker = under_java(Path(name)) if runner == "kafka" else nullcontext((None, None))
        with broker as (brokers, _), notified_site(Path(name), brokers) as site:
            yield site


def add_subscribers(site, phones):
    """Writes them straight to the store, as one address may not subscribe so many."""
    shards, idle = defaultdict(dict), site.push.subscription()
    for number in range(SUBSCRIPTIONS + phones):
        is_due, device = number < phones, secrets.token_hex(8)
        shards[shard_of(device)][device] = Subscription(
            region="town",
            cell=town().cells.at(**PLACE) if is_due else number % town().cells.count,
            above=THRESHOLDS[-1] if is_due else 2000,
            language="en",
            address=site.push.subscription() if is_due else idle,
        )
    site.notify.stop()
    for name, members in shards.items():
        update_shard(FolderStore(site.store), name, lambda shard, new=members: shard.update(new))
    site.notify.start()
    site.wait_until_ready()
    eventually(
        lambda: 'hazegrid_subscriptions{region="town"} 10' in get(f"{site.url}/metrics").text
    )


def crossing(site, above, phones):
    """Returns the seconds until the mail, the webhook and the last push have arrived."""
    time.sleep(6)  # until the last crossing has been recorded
    site.mail.arrivals, site.hook.requests, site.push.requests = [], [], []
    begun = time.perf_counter()
    site.read(above + 10)
    eventually(lambda: site.mail.arrivals and site.hook.requests)
    eventually(lambda: len(site.push.requests) >= phones, 600)
    last = site.mail.arrivals[0], site.hook.requests[0].arrived, site.push.requests[-1].arrived
    return [moment - begun for moment in last]


def measure(runner, phones):
    with site_on(runner) as site:
        for level in range(2, len(THRESHOLDS) + 1):
            site.subscribe(level)
        site.read(10)  # the first map loads the compiled code
        time.sleep(10)
        add_subscribers(site, phones)
        single = [crossing(site, above, 1) for above in THRESHOLDS[:-1]]
        *_, fanned_out = crossing(site, THRESHOLDS[-1], phones)
    for what, seconds in zip(
        ("mail", "a webhook", "a phone"), zip(*single, strict=True), strict=True
    ):
        note = f"the slowest of {len(seconds)}; the quickest took {min(seconds):.2f} s"
        yield at_most(f"To {what}, {runner}", max(seconds), MAX_SECONDS, "s", note)
    yield at_most(f"To the last of {phones:,} phones, {runner}", fanned_out, MAX_SECONDS, "s")


def embedded(phones=3000):
    yield from measure("embedded", int(phones))


def kafka(phones=3000):
    need_a_broker()
    yield from measure("kafka", int(phones))


if __name__ == "__main__":
    report(parts(embedded, kafka))
