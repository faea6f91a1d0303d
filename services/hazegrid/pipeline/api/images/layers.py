"""Reduces an hour's map or forecast to one byte for each cell, which says how to draw the cell."""

import hashlib
from collections.abc import Callable, Hashable, Mapping
from datetime import datetime
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from fastapi import HTTPException

from hazegrid.domain.arrays import Array
from hazegrid.domain.region import Region
from hazegrid.domain.scales import MAX_LEVELS, Scale, ScaleName
from hazegrid.pipeline.api import params
from hazegrid.pipeline.api.export.values import hours_held
from hazegrid.pipeline.api.hours import find_hour
from hazegrid.pipeline.api.maps import MapReader
from hazegrid.storage.forecasts import CurrentForecast

# A cell's code is its level, which counts from 1, or one of these two. `DISPUTED` may be added.
OUTSIDE, STALE = 0, MAX_LEVELS + 1
DISPUTED = 0x80


class Layer(NamedTuple):
    """All that an hour's images show."""

    # [row, column], with a last row and column of `OUTSIDE`, which an index of -1 selects
    codes: Array
    colours: tuple[str, ...]
    simulated: bool
    time: datetime
    description: str
    digest: str  # of all the rest

    @classmethod
    def of(
        cls, region: Region, scale: Scale, columns: Mapping[str, Array], time: datetime, what: str
    ) -> Self:
        """Builds it from the columns `cells`, `pm25`, `stale` and `disputed`."""
        grid, mapped, shown = (
            region.cells,
            region.mapped,
            scale.level(columns["pm25"]).astype(np.uint8),
        )
        shown[columns["disputed"]] |= DISPUTED
        shown[columns["stale"]] = STALE
        every = np.full(grid.count, STALE, np.uint8)  # a cell with no estimate must not be a gap
        every[columns["cells"]] = shown
        codes = np.full(grid.count, OUTSIDE, np.uint8)
        codes[mapped] = every[mapped]  # the boundary may have changed since that hour
        codes = np.pad(codes.reshape(grid.rows, grid.columns), (0, 1), constant_values=OUTSIDE)
        description = (
            f"{'Simulated ' * region.simulated}PM2.5 in {region.shown_name} in the hour from "
            f"{time:%FT%H:%MZ} ({what}), on the scale {scale.title}"
        )
        digest = hashlib.sha256(codes.tobytes() + repr((grid, scale.colours, description)).encode())
        return cls(codes, scale.colours, region.simulated, time, description, digest.hexdigest())


class LayerSource(NamedTuple):
    """A layer that has been found but not read. `key` changes whenever the layer may have."""

    key: Hashable
    read: Callable[[], Layer]


def find_map(
    maps: MapReader, region: Region, when: str | None, scale: ScaleName | None
) -> LayerSource:
    """Finds the map for the ISO 8601 time `when`, or the current map if `when` is empty."""
    found = find_hour(maps, region, when)

    def read() -> Layer:
        metadata, columns = (hour := found.read()).metadata, hour.columns
        columns["stale"] |= ~columns["estimated"]
        what = f"{'provisional, ' * metadata.provisional}revision {metadata.revision}"
        return Layer.of(region, region.scale_details(scale), columns, metadata.time, what)

    return LayerSource((found.key, scale), read)


def find_forecast(
    maps: MapReader, region: Region, when: str | None, scale: ScaleName | None
) -> LayerSource:
    """Finds the forecast for the ISO 8601 time `when`, or for its first hour that has not ended."""
    forecast = maps.forecast(region)
    hours, metadata = hours_held(forecast, region), forecast.issued.metadata
    if (hour := params.parse_hour(region, when) if when else hours[0]) not in hours:
        first, last = map(region.start_of, (hours[0], hours[-1]))
        held = f"from {first:%FT%H:%MZ} to {last:%FT%H:%MZ}"
        raise HTTPException(404, f"{region.name} has a forecast only {held}")
    version = metadata.origin, metadata.revision, hours, forecast.is_stopped
    read = partial(_read_forecast, forecast, hour, region.scale_details(scale))
    return LayerSource(("forecast", region, scale, hour, version), read)


def _read_forecast(forecast: CurrentForecast, hour: int, scale: Scale) -> Layer:
    region, issued = forecast.region, forecast.issued
    (entries,), table = issued.outcomes(np.array([hour - region.hour_of(issued.metadata.origin)]))
    columns = forecast.evidence | {"cells": issued.cells, "pm25": table["pm25"][entries]}
    what = f"forecast from {issued.metadata.origin:%FT%H:%MZ}"
    return Layer.of(region, scale, columns, region.start_of(hour), what)
