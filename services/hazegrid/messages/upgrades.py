"""Upgrades of the private messages. Some also serve the states that hold the same tables."""

import numpy as np

from hazegrid.domain.arrays import Array, pack, unpack
from hazegrid.formats import Document


def name_features(document: Document) -> None:
    """As release 0.1.0 ordered the forest's features."""
    document["feature_names"] = [
        *("prior", "kriging_variance", "nearest_km", "nearest_gap", "near_gap", "near_spread"),
        *("wide_gap", "wide_spread", "kriging_gap", "upwind_gap", "change", "pm10_ratio"),
        *("no2", "so2", "o3", "co", "temperature", "humidity", "pressure", "wind_speed"),
        *("wind_east", "wind_north", "condition", "local_hour", "traffic", "land"),
    ]


def name_photo_features(document: Document) -> None:
    """As release 0.1.0 ordered a photo's features."""
    names = ["log_spatial_contrast", "transmission"]
    names += [f"log_{part}_difference" for part in ("hue", "saturation", "intensity")]
    for region in ("top", "middle", "bottom", "sky", "far"):
        names += [f"{region}_{m}" for m in ("blue", "red", "log_contrast", "log_dark", "log_light")]
    document["feature_names"] = names


def add_disputes(tile: Document) -> None:
    """None of its cells is disputed."""
    cells = len(unpack(tile["cells"]))
    tile["dispute"] = pack(np.zeros(cells, np.uint8))
    tile["could_be_low"] = tile["could_be_high"] = pack(np.full(cells, np.nan, np.float32))


def add_kriged(samples: Document) -> None:
    """Plain kriging's estimates are unknown."""
    samples["kriged"] = pack(np.full(len(unpack(samples["truth"])), np.nan, np.float32))


def drop_low_cost_switch(message: Document) -> None:
    """Where a region's low-cost sensors had been set aside, they suggest no move."""
    if "hints" in message:
        table, set_aside = "hints", not message.pop("with_low_cost")
    else:
        table, set_aside = "suggestions", message.pop("low_cost_misleads")
    if set_aside:
        columns = unpack(message[table]).copy()
        columns[:, 1] = np.nan  # as release 0.1.0 ordered both
        message[table] = pack(columns)


def is_from_broken_sensors(residuals: Array) -> bool:
    """Air is hardly ever twelve times its neighbours' estimate, so 1% of such labels means that."""
    return bool(np.count_nonzero(abs(residuals) > np.log(12)) > 0.01 * len(residuals))


def drop_broken_labels(samples: Document) -> None:
    """An hour in which broken sensors made labels teaches nothing."""
    truth, prior = (np.log(unpack(samples[name]).clip(0) + 10) for name in ("truth", "prior"))
    if is_from_broken_sensors(truth - prior):
        for name in ("features", "prior", "nearest_km", "hints", "truth", "stations", "thinned"):
            samples[name] = pack(unpack(samples[name])[:0])
        for say in (samples["photos"], samples["events"]):
            say |= {name: pack(unpack(column)[:0]) for name, column in say.items()}
