"""What the fuser is told: each source's suggestion, for a tile and for labelled rows."""

from collections.abc import Iterator

import numpy as np

from hazegrid.domain.arrays import Array, to_log
from hazegrid.domain.quantiles import MEDIAN, NORMAL, shift_by, spread_of
from hazegrid.domain.sources import HINTS, LOW_COST, SOURCES
from hazegrid.messages.fuser import Cases, Prediction, nothing_disputed
from hazegrid.messages.learner import CellFeatures, FeatureRows, HourWithoutEvidence, Samples
from hazegrid.messages.public import MapMetadata
from hazegrid.pipeline.learner.predictor import FULL_GAIN, ForestOutput, aged, offsets

# With no evidence at all: a 90% interval from 0 to over 500 µg/m³, and a plainly stale age.
ANY_AIR, ANY_SPREAD, NO_AGE_HOURS = 35, 1.5, 9999


def forecast_of(
    tile: CellFeatures, prediction: ForestOutput, model_version: int, validated: bool
) -> Prediction:
    quantiles, photos, familiarity = prediction
    # Like the forest, what was learned of the hints holds only within its experience.
    hints = tile.hints * np.where(np.arange(len(HINTS)) == LOW_COST, 1, familiarity[:, None])
    forest = quantiles[:, MEDIAN] if model_version else np.full(len(photos), np.nan)
    # A station in the cell says more than any of these.
    no_station = np.isnan(tile.reading)
    of_stations = np.where(no_station[:, None], np.column_stack([hints, forest]), np.nan)
    start = np.where(no_station, _start(tile), to_log(tile.reading))

    around, moved = aged(tile, quantiles), tile.persistence * offsets(tile, quantiles) + photos
    of_phones = _of_phones(tile, photos, moved, around)
    of_phones[tile.measured] = np.nan
    return Prediction(
        region=tile.region,
        settings=tile.settings,
        edition=_edition(tile, model_version, validated and not tile.unchecked),
        tile=tile.tile,
        last_tile=tile.last_tile,
        cells=tile.cells,
        # Old evidence fades towards the region's norm.
        start=tile.norm + tile.persistence * (start - tile.norm),
        suggestions=np.hstack([tile.persistence[:, None] * of_stations, of_phones], dtype="f4"),
        around=around.astype(np.float32),
        measured=tile.measured,
        age=tile.age,
        past=tile.past,
        clock_set_at=tile.clock_set_at,
        dispute=tile.dispute,
        could_be_low=tile.could_be_low,
        could_be_high=tile.could_be_high,
    )


def blank_forecasts(hour: HourWithoutEvidence) -> Iterator[Prediction]:
    region = hour.settings
    tiles = dict(region.cells.tiles(region.mapped if hour.cells is None else np.array(hour.cells)))
    for tile, cells in tiles.items():
        yield Prediction(
            region=hour.region,
            settings=region,
            edition=_edition(hour, model_version=0, validated=False),
            tile=tile,
            last_tile=tile == max(tiles),
            cells=cells.astype(np.int32),
            start=np.full(len(cells), to_log(ANY_AIR)),
            suggestions=np.full((len(cells), len(SOURCES)), np.nan, np.float32),
            around=np.tile(ANY_SPREAD * NORMAL, (len(cells), 1)).astype(np.float32),
            measured=np.zeros(len(cells), bool),
            age=np.full(len(cells), NO_AGE_HOURS, np.float32),
            past=hour.past,
            **nothing_disputed(cells),
        )


def _edition(
    told: CellFeatures | HourWithoutEvidence, model_version: int, validated: bool
) -> MapMetadata:
    region = told.settings
    return MapMetadata(
        time=region.start_of(told.hour),
        revision=told.revision,
        provisional=told.provisional,
        method="forest" if model_version else "prior",
        model_version=model_version,
        validated=validated,
        simulated=region.simulated,
        scale=region.scale,
    )


def cases_of(told: Samples, quantiles: Array, photo_features: Array, biases: Array) -> Cases:
    """`quantiles` are out of bag."""
    forest, (photos, gain) = quantiles[:, MEDIAN], photo_features.T
    of_phones = _of_phones(told, photos, forest + photos, quantiles - forest[:, None])
    of_phones[gain < FULL_GAIN, 0] = np.nan  # or the fuser would take each dusk for a change
    return Cases(
        region=told.region,
        settings=told.settings,
        hour=told.hour,
        stations=told.stations,
        residuals=residuals_of(told, biases),
        suggestions=np.column_stack([told.hints, forest, of_phones]),
        spreads=spread_of(quantiles),
    )


def residuals_of(told: Samples, biases: Array) -> Array:
    """A station's lasting bias is its site's own, and is left out."""
    return np.asarray(to_log(told.truth) - to_log(told.prior) - biases)


def _start(told: FeatureRows) -> Array:
    """The prior without low-cost sensors, whose move is shown as their own."""
    return np.asarray(to_log(told.prior) - np.nan_to_num(told.hints[:, LOW_COST]))


def _of_phones(told: FeatureRows, photos: Array, moved: Array, around: Array) -> Array:
    """Photos' shift, and that of events on top of what has `moved` already."""
    shifts, events = np.full((len(photos), 2), np.nan), told.events
    shifts[:, 0] = np.where(told.photos.precision > 0, photos, np.nan)
    if (near := events.precision > 0).any():
        shifts[near, 1] = shift_by((events.gap - moved)[near], events.precision[near], around[near])
    return shifts
