"""Finds an hour's map without reading it, so that what is made from the map can be cached."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from fastapi import HTTPException

from hazegrid.domain.arrays import Array
from hazegrid.domain.region import HOUR, Region
from hazegrid.pipeline.api import params
from hazegrid.pipeline.api.ageing import UNAGED
from hazegrid.pipeline.api.maps import MapReader
from hazegrid.storage.history import HourMap

COLUMNS = "estimated", "pm25", "evidence_age_hours", "stale", "disputed"


class FoundHour(NamedTuple):
    """`key` changes whenever the map may have. `read` gives its `cells` and `COLUMNS`."""

    key: Hashable
    read: Callable[[], HourMap]


def find_hour(
    maps: MapReader,
    region: Region,
    when: str | None,
    cells: Array | None = None,
    more: Sequence[str] = (),
) -> FoundHour:
    """Finds the map that `MapReader.hour` would give.

    `cells` limits it to those cells, and `more` adds columns. Neither is part of the key.
    """
    history = maps.history(region)
    version: Hashable
    if when:
        time = region.start_of(params.parse_hour(region, when))
        version, ageing = history.version(time), UNAGED
    elif maps.require_live(region) and (newest := history.newest()):
        time, version, ageing = newest.time, newest.revision, maps.ageing(region, newest.time)
    else:
        raise HTTPException(404, f"{region.name} has no map yet: no reading has arrived")

    def read() -> HourMap:
        # `History.read` would take several times as long, as it decompresses every field.
        if not (stack := next(history.days(time, time + HOUR, cells), None)):
            raise HTTPException(404, f"{region.name} has no map for {time:%FT%H:%MZ}")
        columns = {name: stack.column(name)[0] for name in (*COLUMNS, *more)}
        ageing.apply(columns, region)
        return HourMap(stack.labels[0].metadata, columns | {"cells": stack.cells})

    return FoundHour((region, time, version, ageing), read)
