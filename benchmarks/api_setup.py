"""What the API's benchmarks share: real maps of Beijing, and a server in a process of its own."""

import multiprocessing
from contextlib import contextmanager

import numpy as np

from benchmarks.commands import hazegrid
from benchmarks.targets import real_city
from hazegrid.cli.website import website
from hazegrid.domain.region import HOUR
from hazegrid.domain.scales import SCALES
from hazegrid.pipeline.api.service import HistoryWriter
from hazegrid.runtime.embedded.runner import EmbeddedRunner
from hazegrid.runtime.settings import Settings
from hazegrid.storage.history import History, HourMap
from hazegrid.storage.regions import all_regions
from hazegrid.storage.store import FolderStore
from tests.support.cities import write_excerpt

SMOGGY_DAYS = "2014-10-04", "2014-10-14"  # high values take the most room
WEEK = 7 * 24  # the last of those days, by when there is a forest


def real_maps(scratch):
    excerpt = write_excerpt(real_city(), scratch / "city", *SMOGGY_DAYS)
    hazegrid("replay", excerpt, "--data", data := scratch / "replayed")
    (region,) = all_regions(store := FolderStore(data))
    history = History(store, region.name)
    return region, [history.read(history.latest() - age * HOUR) for age in reversed(range(WEEK))]


def varied(maps, number):
    """The week over and over, each hour scaled by its own factor so that no two are alike."""
    real, factor = maps[number % len(maps)], np.random.default_rng(number).lognormal(0, 0.25)
    scaled = ("pm25", "low", "high", "mean", "sources")
    columns = real.columns | {name: (real.columns[name] * factor).round(1) for name in scaled}
    columns["level"] = SCALES[real.metadata.scale].level(columns["pm25"])
    time = maps[0].metadata.time + number * HOUR
    return HourMap(real.metadata.model_copy(update={"time": time}), columns)


def _serve(data, pipe):
    with (
        EmbeddedRunner(data, [HistoryWriter]) as bus,
        website(Settings(host="127.0.0.1", port=0), bus, bus.store, live=False) as url,
    ):
        pipe.send(url)
        while envelopes := pipe.recv():
            bus.publish(envelopes)


@contextmanager
def in_a_process(serve, *arguments):
    """Yields its address, and a function that hands it something to publish."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=serve, args=[*arguments, theirs], daemon=True)
    process.start()
    theirs.close()
    try:
        yield ours.recv(), ours.send
    finally:
        process.kill()
        process.join()


def server(data):
    return in_a_process(_serve, data)
