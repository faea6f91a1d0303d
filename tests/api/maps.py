"""Made-up maps, and a store to keep them in."""

import numpy as np

from hazegrid.domain.region import STALE_AFTER_HOURS
from hazegrid.domain.scales import SCALES
from hazegrid.domain.sources import PHOTOS, SOURCES
from hazegrid.messages.public import Estimates, MapMetadata
from hazegrid.storage.history import History, HourMap
from hazegrid.storage.regions import save_region
from hazegrid.storage.store import Conflict
from tests.support.cities import at


class Memory:
    """A quick store, which calls `before` ahead of each request."""

    def __init__(self, objects=None, before=lambda kind, key: None):
        self.objects, self.before = {} if objects is None else objects, before

    def get_tagged(self, key):
        self.before("get", key)
        return (self.objects[key],) * 2 if key in self.objects else None

    def get(self, key):
        found = self.get_tagged(key)
        return found and found[0]

    def get_ranges(self, key, ranges):
        found = self.get_tagged(key)
        return found and [found[0][start:stop] for start, stop in ranges]

    def names(self, folder):
        self.before("names", folder)
        return sorted(
            key.rpartition("/")[2] for key in self.objects if key.startswith(f"{folder}/")
        )

    def put(self, key, data):
        self.before("put", key)
        self.objects[key] = data

    def swap(self, key, data, tag):
        self.before("swap", key)
        if self.objects.get(key) != tag:
            raise Conflict
        self.objects[key] = data

    def delete(self, key):
        self.before("delete", key)
        self.objects.pop(key, None)


def hour_map(
    region,
    hours,
    pm25=None,
    *,
    revision=1,
    age=0.0,
    cells=None,
    provisional=False,
    dispute=0,
    camera=None,
):
    """Random, but the same each time. `mean` is 2 more than `pm25`.

    `camera` is what a validated camera has added to `pm25`.
    """
    cells = np.arange(region.cells.count) if cells is None else np.array(cells)
    count, random = len(cells), np.random.default_rng([hours + 10**6, revision])
    pm25 = (random.uniform(0, 900, count) if pm25 is None else np.zeros(count) + pm25).round(1)
    age, dispute = np.zeros(count) + age, np.zeros(count, int) + dispute
    metadata = MapMetadata(
        time=region.start_of(region.hour_of(at(hours))),
        revision=revision,
        provisional=provisional,
        method="forest",
        model_version=3,
        validated=True,
        simulated=False,
        scale=region.scale,
    )
    columns = {
        "cells": cells,
        "pm25": pm25,
        "low": (pm25 * 0.6).round(1),
        "high": (pm25 * 1.5 + 5).round(1),
        "mean": (pm25 + 2).round(1),
        "level": SCALES[region.scale].level(pm25),
        "level_probabilities": random.multinomial(100, [1 / 6] * 6, count) / 100,
        "sources": random.normal(0, 30, (count, len(SOURCES))).round(1),
        "measured": random.random(count) < 0.1,
        "evidence_age_hours": age,
        "stale": (age > STALE_AFTER_HOURS) & (camera is None),
        "disputed": dispute > 0,
        "dispute": dispute,
    }
    columns["sources"][:, PHOTOS] = camera or 0
    return HourMap(metadata, columns)


def tiles_of(region, hour):
    tiles = dict(region.cells.tiles(cells := hour.columns["cells"]))
    return [
        Estimates(
            **dict(hour.metadata),
            **hour.only(cells.searchsorted(members)).columns,
            region=region.name,
            tile=tile,
            last_tile=tile == max(tiles),
        )
        for tile, members in tiles.items()
    ]


def stored(store, region, maps):
    save_region(store, region)
    history = History(store, region.name)
    for hour in maps:
        history.write(hour)
    return history


def same(one, other):
    return one.metadata == other.metadata and all(
        np.array_equal(column, other.columns[name]) for name, column in one.columns.items()
    )
