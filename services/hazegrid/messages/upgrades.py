"""Functions that upgrade private messages from older releases.

Some also upgrade the checkpoints that hold the same data. An upgrade describes an old release, so
it must not use today's models or constants.
"""

from collections.abc import Callable
from datetime import datetime

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.formats import Document
from hazegrid.formats.arrays import pack, unpack

OFFSET = 10  # µg/m³ that release 0.1.0 added to a concentration before taking its log
BROKEN_RESIDUAL, BROKEN_SHARE = np.log(12), 0.01


def rename_field(old: str, new: str) -> Callable[[Document], None]:
    """Returns an upgrade that renames a field, if the message has it."""
    return lambda message: message.update({new: message.pop(old)} if old in message else {})


def rename_row_fields(rows: Document) -> None:
    """Renames `hints` to `suggestions`, and `gap` to `residual` under `photos` and `events`."""
    rows["suggestions"] = rows.pop("hints")
    for local in (rows["photos"], rows["events"]):
        local["residual"] = local.pop("gap")


def name_features(document: Document) -> None:
    """Adds the names of the forest's features, in the order that release 0.1.0 stored them."""
    document["feature_names"] = [
        *("prior", "kriging_variance", "nearest_km", "nearest_gap", "near_gap", "near_spread"),
        *("wide_gap", "wide_spread", "kriging_gap", "upwind_gap", "change", "pm10_ratio"),
        *("no2", "so2", "o3", "co", "temperature", "humidity", "pressure", "wind_speed"),
        *("wind_east", "wind_north", "condition", "local_hour", "traffic", "land"),
    ]


def name_photo_features(document: Document) -> None:
    """Adds the names of a photo's features, in the order that release 0.1.0 stored them."""
    names = ["log_spatial_contrast", "transmission"]
    names += [f"log_{part}_difference" for part in ("hue", "saturation", "intensity")]
    for region in ("top", "middle", "bottom", "sky", "far"):
        names += [f"{region}_{m}" for m in ("blue", "red", "log_contrast", "log_dark", "log_light")]
    document["feature_names"] = names


def add_disputes(tile: Document) -> None:
    """Adds the dispute fields to a tile, with no cell disputed."""
    cells = len(unpack(tile["cells"]))
    tile["dispute"] = pack(np.zeros(cells, np.uint8))
    tile["could_be_low"] = tile["could_be_high"] = pack(np.full(cells, np.nan, np.float32))


def count_tile_cells(message: Document) -> None:
    """Replaces `tile` with `tiles`, as release 0.1.0 sent one tile in each message."""
    message["tiles"] = {message.pop("tile"): len(unpack(message["cells"]))}


def readings_to_rows(message: Document) -> None:
    """Turns each reading from an object into a list. The four values that 0.1.0 lacked are null."""
    columns = ("pm25", "pm10", "no2", "so2", "o3", "co")

    def unix(time: str | None) -> float | None:
        return datetime.fromisoformat(time).timestamp() if time else None

    message["readings"] = [
        [
            *(each["station_id"], unix(each["time"]), unix(each.get("issued_at")), each.get("ref")),
            [*map(each.get, columns), *[None] * 4],
        ]
        for each in message.get("readings", [])
    ]


def add_kriged(samples: Document) -> None:
    """Adds plain kriging's estimates as NaN, because release 0.1.0 did not record them."""
    samples["kriged"] = pack(np.full(len(unpack(samples["truth"])), np.nan, np.float32))


def drop_low_cost_switch(message: Document) -> None:
    """Removes release 0.1.0's flag for whether low-cost sensors were to be ignored.

    If they were, their column of suggestions is set to NaN, which has the same effect.
    """
    if "hints" in message:
        table, set_aside = "hints", not message.pop("with_low_cost")
    else:
        table, set_aside = "suggestions", message.pop("low_cost_misleads")
    if set_aside:
        columns = unpack(message[table]).copy()
        columns[:, 1] = np.nan  # the low-cost column of both tables in release 0.1.0
        message[table] = pack(columns)


def is_from_broken_sensors(residuals: Array) -> bool:
    """Returns whether some labels came from broken sensors, given their log residuals.

    That is assumed if over 1% of the labels differ from the prior by more than a factor of twelve,
    which real air hardly ever does.
    """
    return bool(np.count_nonzero(abs(residuals) > BROKEN_RESIDUAL) > BROKEN_SHARE * len(residuals))


def drop_broken_labels(samples: Document) -> None:
    """Empties an hour's training rows if broken sensors made its labels."""
    truth, prior = (np.log(unpack(samples[name]).clip(0) + OFFSET) for name in ("truth", "prior"))
    if is_from_broken_sensors(truth - prior):
        for name in ("features", "prior", "nearest_km", "hints", "truth", "stations", "thinned"):
            samples[name] = pack(unpack(samples[name])[:0])
        for local in (samples["photos"], samples["events"]):
            local |= {name: pack(unpack(column)[:0]) for name, column in local.items()}
