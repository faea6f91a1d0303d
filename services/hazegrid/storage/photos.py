"""What the object store holds about photos, and for how long.

A photo's file is kept in `INBOX` until the `features` service has examined it. The result, such as
the picture's haze features, is then kept in `EXAMINED`, in case its message is delivered again. Its
verdict, which says what became of the photo, is kept in `VERDICTS` for its sender to fetch.
"""

from datetime import datetime, timedelta

from hazegrid.formats import Format
from hazegrid.formats.envelope import decoding
from hazegrid.messages.photos import INBOX, PhotoModelReport, Verdict
from hazegrid.storage.damage import find
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Store

EXAMINED = "photos/examined"
VERDICTS = "photos/verdicts"
FOLDERS = (INBOX, EXAMINED, VERDICTS)
PHOTO_REPORT = Format("photo report", PhotoModelReport)
PHOTO_RETENTION = timedelta(days=3)  # longer than a photo can be late, or wait on the ingest topic


def find_verdict(store: Store, photo: str) -> Verdict | None:
    return find(store, f"{VERDICTS}/{photo}", _decode_verdict)


def _decode_verdict(stored: bytes) -> Verdict:
    with decoding("verdict"):
        return Verdict.model_validate_json(stored, extra="forbid")


def save_verdict(store: Store, verdict: Verdict) -> None:
    store.put(f"{VERDICTS}/{verdict.photo}", verdict.encode())


def is_waiting(store: Store, photo: str) -> bool:
    """Says whether the store still has a photo's file or its features."""
    # In this order: the `features` service writes to EXAMINED before it deletes from INBOX.
    return any(store.size(f"{folder}/{photo}") is not None for folder in (INBOX, EXAMINED))


def delete_old_photos(store: Store, before: datetime) -> None:
    """Deletes the photos' files, features and verdicts that were stored before a time."""
    for folder in FOLDERS:
        store.delete_older(folder, before)


def erase_photos(store: Store, prefix: str) -> None:
    """Deletes the files, features and verdicts of the photos whose keys start with `prefix`.

    The prefix is a device's code, to erase all of that device's photos, or one photo's whole key.
    """
    for folder in FOLDERS:
        store.delete_named(folder, prefix)


def find_photo_report(store: Store, region: str) -> PhotoModelReport:
    key = region_key(region, "photo-model.json")
    return find(store, key, PHOTO_REPORT.load) or PhotoModelReport()


def save_photo_report(store: Store, region: str, report: PhotoModelReport) -> None:
    store.put(region_key(region, "photo-model.json"), PHOTO_REPORT.dump(report))
