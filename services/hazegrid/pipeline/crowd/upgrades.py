"""Upgrades the crowd service's checkpointed state from each released version to the next."""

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


UPGRADES: Upgrades = {2: [name_photo_features, rename_fields]}
