"""Upgrades the crowd service's checkpointed state from each released version to the next."""

import math
from collections.abc import Callable

from hazegrid.formats import Document, Upgrades
from hazegrid.formats.renaming import objects_at, rename_at
from hazegrid.messages.upgrades import name_photo_features


def rename_fields(saved: Document) -> None:
    """Renames the fields of release 0.1.0's crowd state, and drops two that were never read."""
    for photo in objects_at(saved, "docket.hours.*.*.photo"):
        photo.pop("doubt", None)
    for model in objects_at(saved, "teacher.model"):
        model.pop("report", None)
    rename_at(saved, "devices.known.*", visits="positions", run="honesty")
    rename_at(saved, "docket.hours.*.*.photo", air="log_pm25")
    rename_at(saved, "docket", scale="error_scale")
    rename_at(saved, "album.snaps", look="descriptor", air="log_pm25")
    rename_at(saved, "album.views.*", look="descriptor")
    rename_at(saved, "album", snaps="photos", views_made="last_view")
    rename_at(saved, "copies", likenesses="thumbnails", likeness_origins="thumbnail_uploads")
    rename_at(saved, "teacher.model.readers.*.ridge", spreads="scales")
    rename_at(saved, "teacher.model.readers.*", allowance="condition_weights")
    rename_at(saved, "teacher.model", readers="regressions")
    rename_at(saved, "teacher", fitted_at="fitted_hour", fitted_to="fitted_labels")
    rename_at(saved, "tallies.bins.*", signed="sent")
    rename_at(saved, "", album="history", copies="duplicates", teacher="trainer")
    rename_at(saved, "", docket="checks", tallies="reports")


def log_reports(saved: Document) -> None:
    """Turns release 0.1.0's counts by time bin into a log of reports, and keeps their events.

    A report is put at the start of its hour and the centre of its place, as no more was kept.
    """
    bins = saved.get("reports", {}).get("bins", {})
    places: Document = {}
    counts: dict[str, int] = {}
    groups: Document = {}
    for first, counted in bins.items():
        centre = _centres(saved["settings"])
        for place, kinds in counted["places"].items():
            for kind, votes in kinds.items():
                for code, hour in votes.items():
                    report = [hour * 3600, *centre(int(place)), code, kind, int(place)]
                    places.setdefault(place, {}).setdefault(str(hour), []).append(report)
                    counts[str(hour)] = counts.get(str(hour), 0) + 1
        for name in counted["sent"] | counted["events"]:
            (_, place, kind), event = name.split("/"), counted["events"].get(name, {})
            group = {
                "opener": [int(first) * 3600, *centre(int(place)), "", kind, int(place)],
                "stop": int(first) + 3,
                "devices": event.get("devices", 0),
                "confidence": event.get("confidence", 0.0),
                "hourly": [0.01] * 3,  # not kept; above 0, so that a recount corrects `grid`
            }
            groups.setdefault(place, {}).setdefault(first, []).append(group)
    events = {first: counted["events"] for first, counted in bins.items() if counted["events"]}
    log = {"places": places, "counts": counts}
    saved["reports"] = {"log": log, "groups": groups, "events": events}


def _centres(settings: Document) -> Callable[[int], tuple[float, float]]:
    """Returns a function that gives a cell's centre, in km east and north, in release 0.1.0."""
    (west, south, east, north), cell_km = settings["bbox"], settings["cell_km"]
    lat = math.radians((south + north) / 2)
    width = (east - west) * (111.41284 * math.cos(lat) - 0.0935 * math.cos(3 * lat))
    columns = math.ceil(width / cell_km)
    return lambda cell: ((cell % columns + 0.5) * cell_km, (cell // columns + 0.5) * cell_km)


def nest_regressions(saved: Document) -> None:
    """Makes release 0.1.0's photo model the one for photos that no network has examined."""
    for trainer in objects_at(saved, "trainer"):
        trainer["model"] = {"basic": trainer.get("model", {})}


UPGRADES: Upgrades = {2: [name_photo_features, rename_fields, log_reports, nest_regressions]}
