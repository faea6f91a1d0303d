"""Upgrades of the private messages. Some also serve the states that hold the same tables."""

from hazegrid.storage import Document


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
