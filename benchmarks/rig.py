"""The services on a real broker and a real S3 server, for the benchmarks that need them."""

import os
import re
import shutil
import sys
import tempfile
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import psutil

from benchmarks.targets import cannot_run
from hazegrid.runtime.kafka.bus import KafkaBus
from hazegrid.runtime.kafka.cluster import Cluster
from hazegrid.storage.store import open_store
from tests.support.broker import java_runs, under_java
from tests.support.kafka import fleet
from tests.support.processes import eventually, get
from tests.support.s3 import seaweed

STORE = "s3://hazegrid"


def need_a_broker():
    if not java_runs():
        cannot_run("a Kafka broker needs Maven and Java 17")


@contextmanager
def rig(partitions=4, **env):
    """Yields the fleet, with its `folder`, `bus` and `store`. Logs go to standard error."""
    need_a_broker()
    if not shutil.which("weed"):
        cannot_run("an S3 server needs SeaweedFS's `weed` on the PATH")
    with tempfile.TemporaryDirectory() as name, redirect_stdout(sys.stderr):
        folder = Path(name)
        with under_java(folder) as (brokers, _), seaweed(folder / "s3") as (aws, _):
            os.environ.update(aws)
            with (
                KafkaBus(Cluster(brokers, partitions=partitions)) as bus,
                fleet(brokers, "", folder, HAZEGRID_STORE=STORE, **env) as services,
            ):
                services.folder, services.bus, services.store = folder, bus, open_store(STORE)
                yield services


def drain(bus):
    eventually(lambda: not any(lag.messages for _ in range(2) for lag in bus.lags()), 900)


def cpu_seconds(process):
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def megabytes(process):
    """Without pages of files, which the system may take back and so hide a leak."""
    memory = psutil.Process(process.pid).memory_info()
    return (memory.rss - memory.shared) / 1e6


def samples(url, metric):
    """The values of a metric, whatever their labels."""
    text = get(f"{url}/metrics").text
    return [*map(float, re.findall(rf"^{metric}(?:{{.*}})? (\S+)$", text, re.MULTILINE))]
