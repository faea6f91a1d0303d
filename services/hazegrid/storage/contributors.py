"""The index of the regions that hold each device's data, so that an erasure visits only those.

`crowd` updates it after each checkpoint and before it commits its offsets. So the index covers
every message that `crowd` has committed. It has two parts, and both hold devices' codes:

- A shard lists, for each region, the codes that start with the shard's name. The shards are
  shared, so one checkpoint writes few objects however many devices are new.
- A region's roster lists all its codes, to tell which shards an update must change. A region with
  no roster is not indexed yet, as after an upgrade from release 0.1.0, and may hold any device.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from pydantic import BaseModel

from hazegrid.domain.region import is_region_name
from hazegrid.formats import Format
from hazegrid.storage.damage import Damaged, find, reading
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Conflict, Store

SHARDS = "contributors/shards"
ROSTERS = "contributors/rosters"
FOLDERS = (SHARDS, ROSTERS)
SHARD_DIGITS = 2  # of a code, in hexadecimal, which makes 256 shards


class Shard(BaseModel):
    """The codes that start with the same digits, by region."""

    codes: dict[str, list[str]] = {}
    complete: bool = True  # False if it replaced a damaged shard, whose entries are lost


class Roster(BaseModel):
    """The codes of the devices whose data one region holds."""

    codes: set[str] = set()
    # Codes that `crowd` lost with a checkpoint but `grid` may still hold, each with that hour.
    lost: dict[str, int] = {}

    @property
    def all_codes(self) -> set[str]:
        return self.codes | self.lost.keys()


SHARD = Format("contributor shard", Shard)
ROSTER = Format("contributor roster", Roster)


def regions_of(store: Store, devices: Iterable[str]) -> dict[str, set[str]]:
    """Returns the regions that may hold each device's data, even if retired or damaged."""
    names = {*filter(is_region_name, store.names("regions"))}
    unindexed = {name for name in names - {*store.names(ROSTERS)} if is_region(store, name)}
    found = {}
    for device in devices:
        shard, _ = _read_shard(store, device[:SHARD_DIGITS])
        listed = {region for region, codes in shard.codes.items() if device in codes}
        unlisted = unindexed if shard.complete else {n for n in names if is_region(store, n)}
        found[device] = listed | unlisted
    return found


def find_roster(store: Store, region: str) -> Roster | None:
    """Returns a region's roster, or None if it is absent or damaged."""
    with suppress(Damaged):  # `replace_roster` writes it anew
        return find(store, f"{ROSTERS}/{region}", ROSTER.load)
    return None


def replace_roster(store: Store, region: str, old: Roster | None, new: Roster) -> None:
    """Brings the index into line with a region's new roster. It is safe to repeat."""
    if new == old:
        return
    by_shard = defaultdict(list)
    for code in sorted(new.all_codes):
        by_shard[code[:SHARD_DIGITS]].append(code)
    if old is None:
        changed = {*by_shard, *store.names(SHARDS)}
    else:
        changed = {code[:SHARD_DIGITS] for code in old.all_codes ^ new.all_codes}
    for name in changed:
        _update_shard(store, name, region, by_shard[name])
    store.put(f"{ROSTERS}/{region}", ROSTER.dump(new))  # last, so that a failed update is repeated


def discard_if_damaged(store: Store, device: str) -> None:
    """Overwrites a device's shard if it is damaged, as its bytes may still hold the code."""
    if not _read_shard(store, name := device[:SHARD_DIGITS])[0].complete:
        store.put(f"{SHARDS}/{name}", SHARD.dump(Shard(complete=False)))


def _update_shard(store: Store, name: str, region: str, codes: list[str]) -> None:
    """Sets one region's codes in a shard, by a compare-and-swap that is retried on conflict."""
    while True:
        shard, tag = _read_shard(store, name)
        if shard.codes.pop(region, []) == codes:
            return
        if codes:
            shard.codes[region] = codes
        with suppress(Conflict):
            store.swap(f"{SHARDS}/{name}", SHARD.dump(shard), tag)
            return


def _read_shard(store: Store, name: str) -> tuple[Shard, str | None]:
    """Returns a shard and its version tag. A damaged shard is read as empty and incomplete."""
    if not (found := store.get_tagged(key := f"{SHARDS}/{name}")):
        return Shard(), None
    with suppress(Damaged), reading(key):
        return SHARD.load(found[0]), found[1]
    return Shard(complete=False), found[1]


def is_region(store: Store, region: str) -> bool:
    """Tells a region from a stray file or folder."""
    has_state = "crowd" in store.names(region_key(region, "checkpoints"))
    return has_state or "region.json" in store.names(region_key(region))
