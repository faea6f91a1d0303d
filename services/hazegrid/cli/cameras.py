"""`hazegrid cameras`, which shows the record of each of a region's fixed cameras."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from hazegrid.cli.options import StoredData, StoredRegion, open_region
from hazegrid.runtime.console import echo

if TYPE_CHECKING:
    from hazegrid.domain.cameras import CameraRecord
    from hazegrid.domain.feeds import FeedStatus

STAGES = {
    "new": "finding its skyline",
    "no-skyline": "no skyline found; it needs sky above distant buildings or hills",
    "learning": "learning; it does not move the map yet",
    "in-use": "moves the map, but is not validated",
    "validated": "validated; it keeps the map near it current",
}
TIME = "%F %H:%MZ"


def cameras(data: StoredData = None, region: StoredRegion = None) -> None:
    """Show what each fixed camera has learned, how accurate it is, and any fault."""
    from hazegrid.domain.cameras import FEED_PREFIX
    from hazegrid.storage.cameras import find_cameras
    from hazegrid.storage.feeds import find_feeds

    store, found = open_region(data, region)
    records = {each.name: each for each in find_cameras(store, found.name)}
    polled = (each for each in find_feeds(store, found.name) if each.name.startswith(FEED_PREFIX))
    feeds = {each.name.removeprefix(FEED_PREFIX): each for each in polled}
    for name in (names := sorted(records.keys() | feeds.keys())):
        record = records.get(name)
        print(f"{name}: {STAGES[record.stage] if record else 'no frame in the last week'}")
        for line in _lines(record, feeds.get(name)):
            print(f"  {line}")
    if not names:
        echo(f"{found.name} has no cameras. List them under [[cameras]] in its city.toml.")


def _lines(record: "CameraRecord | None", feed: "FeedStatus | None") -> Iterator[str]:
    if feed and feed.failure:
        yield f"Its last poll failed ({feed.failure})."
    if not record:
        return
    if record.fault:
        yield f"Fault: {record.fault}, since {record.fault_since:{TIME}}."
    left_out = ", ".join(f"{count:,} {cause}" for cause, count in record.left_out.items()) or "none"
    yield f"Frames: {record.frames:,}, up to {record.last_frame:{TIME}}; left out: {left_out}."
    if record.compared_with:
        other = "a station" if record.compared_with == "station" else "the map"
        correlation = f"; correlation {record.correlation}" * (record.correlation is not None)
        yield f"Compared with {other} in {record.hours} hours of {record.days} days{correlation}."
    if record.error_factor:
        yield f"On held-out days: error factor {record.error_factor}, skill {record.skill}."
    if air := record.reading:
        yield f"Read {air.pm25} µg/m³ ({air.low} to {air.high}) at {air.time:{TIME}}."
