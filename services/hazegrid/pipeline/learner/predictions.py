"""Builds the messages for `fuser`, which hold each source's suggested move on the log scale."""

from collections.abc import Iterator

import numpy as np

from hazegrid.domain.arrays import Array, to_log
from hazegrid.domain.forecasts import SAMPLE_STEP
from hazegrid.domain.quantiles import (
    MEDIAN,
    NORMAL_QUANTILES,
    equivalent_std,
    median_shift,
    scaled_quantiles,
)
from hazegrid.domain.sources import LOW_COST, SOURCES
from hazegrid.messages.forecast import HeldOutReadings
from hazegrid.messages.fuser import Cases, FuserRelay, Prediction, undisputed_columns
from hazegrid.messages.learner import CellFeatures, FeatureRows, HourWithoutEvidence, Samples
from hazegrid.messages.public import MapMetadata
from hazegrid.pipeline.learner.predictor import FULL_GAIN, ForestOutput, aged, median_offsets

# A cell with no evidence gets a 90% interval from 0 to over 500 µg/m³, and an obviously stale age.
BLANK_PM25, BLANK_SPREAD, BLANK_AGE_HOURS = 35, 1.5, 9999


def prediction_of(
    tile: CellFeatures, output: ForestOutput, model_version: int, validated: bool
) -> Prediction:
    """Builds a tile's `Prediction` from `output`. `model_version` is 0 if there is no forest."""
    quantiles, photos, gain, familiarity = output
    # Like the forest, the suggestions' learned weights apply only within the training range.
    forest = quantiles[:, MEDIAN] if model_version else np.full_like(photos, np.nan)
    by_stations = np.vstack([tile.suggestions.T * familiarity, forest])
    by_stations[LOW_COST] = tile.suggestions[:, LOW_COST]
    # A reference station's reading in the cell overrides the suggestions and the forest.
    no_station = np.isnan(tile.reading)
    by_stations[:, ~no_station] = np.nan
    # Low-cost sensors' effect is taken out of the prior, so that it is shown as their own move.
    prior = to_log(tile.prior) - np.nan_to_num(tile.suggestions[:, LOW_COST])
    start = np.where(no_station, prior, to_log(tile.reading))

    around, moved = aged(tile, quantiles), median_offsets(tile, quantiles) + photos
    by_phones = np.where(tile.measured, np.nan, _phone_shifts(tile, photos, moved, around))
    if cameras := tile.cameras:
        residual = cameras.residual + tile.aged(to_log(tile.prior)) - tile.aged(start)
        cameras = cameras.model_copy(update={"residual": residual.astype(np.float32)})
    is_newest = tile.is_newest and not tile.past
    return Prediction(
        region=tile.region,
        settings=tile.settings,
        metadata=_metadata(tile, model_version, validated and not tile.unchecked),
        tiles=tile.tiles,
        last_tile=tile.last_tile,
        cells=tile.cells,
        start=tile.aged(start),
        suggestions=np.vstack([tile.persistence * by_stations, by_phones], dtype="f4").T,
        quantile_offsets=around.astype(np.float16),  # they are most of the message
        measured=tile.measured,
        age=tile.age,
        photo_gain=gain.astype(np.float16) if gain.any() else None,
        cameras=cameras,
        regional=tile.regional if is_newest or not tile.hour % SAMPLE_STEP else None,
        is_newest=is_newest,
        past=tile.past,
        catching_up=tile.catching_up,
        corrected=tile.corrected,
        clock_set_at=tile.clock_set_at,
        dispute=tile.dispute,
        could_be_low=tile.could_be_low,
        could_be_high=tile.could_be_high,
    )


def blank_predictions(hour: HourWithoutEvidence) -> Iterator[Prediction]:
    """Yields very uncertain predictions, to replace the map of an hour with no readings left."""
    region = hour.settings
    tiles = dict(region.cells.tiles(region.mapped if hour.cells is None else np.array(hour.cells)))
    for tile, cells in tiles.items():
        yield Prediction(
            region=hour.region,
            settings=region,
            metadata=_metadata(hour, version=0, validated=False),
            tiles={tile: len(cells)},
            last_tile=tile == max(tiles),
            cells=cells.astype(np.int32),
            start=np.full(len(cells), to_log(BLANK_PM25)),
            suggestions=np.full((len(cells), len(SOURCES)), np.nan, np.float32),
            quantile_offsets=scaled_quantiles(np.full(len(cells), BLANK_SPREAD), NORMAL_QUANTILES),
            measured=np.zeros(len(cells), bool),
            age=np.full(len(cells), BLANK_AGE_HOURS, np.float32),
            past=hour.past,
            **undisputed_columns(cells),
        )


def _metadata(of: CellFeatures | HourWithoutEvidence, version: int, validated: bool) -> MapMetadata:
    return MapMetadata(
        time=of.settings.start_of(of.hour),
        revision=of.revision,
        provisional=of.provisional,
        method="forest" if version else "prior",
        model_version=version,
        validated=validated,
        simulated=of.settings.simulated,
        scale=of.settings.scale,
    )


def cases_of(rows: Samples, quantiles: Array, photo_columns: Array, biases: Array) -> Cases:
    """Builds the fuser's training cases from labelled rows and their out-of-bag quantiles."""
    forest, (photos, gain) = quantiles[:, MEDIAN], photo_columns.T
    by_photos, by_events = _phone_shifts(rows, photos, forest + photos, quantiles - forest[:, None])
    by_photos[gain < FULL_GAIN] = np.nan  # or photos fading at dusk would look like drift
    return Cases(
        region=rows.region,
        settings=rows.settings,
        hour=rows.hour,
        stations=rows.stations,
        residuals=residuals_of(rows, biases),
        suggestions=np.column_stack([rows.suggestions, forest, by_photos, by_events]),
        spreads=equivalent_std(quantiles),
    )


def held_out_of(rows: Samples, quantiles: Array) -> FuserRelay:
    """Builds the readings that check the forecasts, from labelled rows and their quantiles."""
    order = rows.stations.argsort()
    readings = HeldOutReadings(
        region=rows.region,
        hour=rows.hour,
        level=rows.level,
        stations=rows.stations[order].astype(np.uint16),
        truth=to_log(rows.truth)[order],
        estimate=(to_log(rows.prior) + quantiles[:, MEDIAN])[order],
        spread=equivalent_std(quantiles)[order],
    )
    return FuserRelay(region=rows.region, message=readings)


def residuals_of(rows: Samples, biases: Array) -> Array:
    """Returns each reading's log residual from the prior, minus its station's lasting bias.

    The bias is removed because it belongs to the station's site, and not to the cells around it.
    """
    return np.asarray(to_log(rows.truth) - to_log(rows.prior) - biases)


def _phone_shifts(rows: FeatureRows, photos: Array, moved: Array, around: Array) -> Array:
    """Returns two rows: each place's shift by photos, and its further shift by reported events.

    Shifts are on the log scale. `moved` is how far the median already lies above the prior, and
    `around` has the quantiles less their median. A shift is NaN where no photo, or no event, is
    near enough.
    """
    shifts, events = np.full(len(photos), np.nan), rows.events
    if (near := events.precision > 0).any():
        shifts[near] = median_shift(
            (events.residual - moved)[near], events.precision[near], around[near]
        )
    return np.stack([np.where(rows.photos.precision > 0, photos, np.nan), shifts])
