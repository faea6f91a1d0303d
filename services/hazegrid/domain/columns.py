"""The names of the forest's and the photo model's feature columns."""

from collections.abc import Sequence

import numpy as np

from hazegrid.domain.arrays import Array

FEATURES: tuple[str, ...] = (
    *("prior", "kriging_variance", "nearest_km", "nearest_gap", "near_gap", "near_spread"),
    *("wide_gap", "wide_spread", "kriging_gap", "upwind_gap", "change"),
    *("pm10_ratio", "no2", "so2", "o3", "co"),
    *("temperature", "humidity", "pressure", "wind_speed", "wind_east", "wind_north", "condition"),
    *("local_hour", "traffic", "land"),
)
PHOTO_FEATURES: tuple[str, ...] = (
    *("log_spatial_contrast", "transmission"),
    *("log_hue_difference", "log_saturation_difference", "log_intensity_difference"),
    *(
        f"{region}_{measure}"
        for region in ("top", "middle", "bottom", "sky", "far")
        for measure in ("blue", "red", "log_contrast", "log_dark", "log_light")
    ),
)


def align_columns(rows: Array, names: Sequence[str], wanted: Sequence[str]) -> Array:
    """Reorders the last axis of `rows` from the columns `names` to the columns `wanted`.

    A wanted column that the rows lack is filled with NaN, so rows that an older release stored stay
    usable after a feature is added.
    """
    result = np.full((*rows.shape[:-1], len(wanted)), np.nan, rows.dtype)
    for column, name in enumerate(wanted):
        if name in names and rows.size:
            result[..., column] = rows[..., names.index(name)]
    return result
