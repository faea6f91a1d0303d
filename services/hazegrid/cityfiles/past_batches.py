"""Makes the batches of a backfill from a city folder, and of a replacement from a table."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from hazegrid.cityfiles.city import City
from hazegrid.cityfiles.sources.declared import Declared
from hazegrid.cityfiles.sources.files import sources_in, table_files
from hazegrid.cityfiles.sources.frames import Frame
from hazegrid.cityfiles.sources.headers import NoHeader
from hazegrid.cityfiles.sources.kinds import READINGS
from hazegrid.cityfiles.sources.source import Setting
from hazegrid.domain.errors import UserError
from hazegrid.domain.records import CHANNELS
from hazegrid.domain.region import Region
from hazegrid.messages.public import MOST_BATCH_BYTES, Mode, Refusal

KINDS = ("stations", "readings", "weather", "traffic")
# Few enough that a live batch behind one hardly waits.
HOURS_A_BATCH, RECORDS_A_BATCH = 24, 2000

Dated = tuple[int, str, dict[str, Any]]  # a record's hour and kind, first


def records_of(city: City, hours: range) -> Iterator[Dated]:
    def parts() -> Iterator[tuple[int, bytes]]:
        yield from ((hours.start, batch) for batch in city.station_batches())
        yield from ((hour, batch) for hour in hours for batch in city.batches(hour))

    for hour, batch in parts():
        lists = json.loads(batch)
        yield from ((hour, kind, record) for kind in KINDS for record in lists.get(kind, ()))


def replacements_in(
    path: Path, region: Region, stations: Sequence[str], hours: range
) -> list[Dated]:
    """Those for these stations and hours. Any fault refuses the file."""

    def refuse(refusal: Refusal) -> NoReturn:
        raise UserError(f"{refusal.record}: {refusal.reason}. Nothing was changed")

    setting = Setting(region.zone, None, refuse)
    listed = Frame(np.arange(len(stations)), {"station_id": np.array(stations, object)})
    list(setting.roster.enrol(listed, stations, fills_only=False))  # so that they may head columns
    declared = _declared(path)
    try:
        frame = _readings(path, declared, setting)
    except NoHeader:
        if stations[1:]:
            raise
        # Only now, or a column of other stations' names would be overruled.
        frame = _readings(path, declared.model_copy(update={"station": stations[0]}), setting)
    found: list[Dated] = [
        (hour, "readings", record | {"ref": f"{path.name} line {line}"})
        for record, line in zip(frame.records(), frame.lines.tolist(), strict=True)
        if record["station_id"] in stations and {"pm25", *CHANNELS} & {*record}
        if (hour := region.hour_written(record["time"])) in hours
    ]
    if missing := set(stations) - {record["station_id"] for *_, record in found}:
        raise UserError(
            f"{path} has no reading of {', '.join(sorted(missing))} in that period. "
            "Nothing was changed"
        )
    return sorted(found, key=lambda each: each[0])


def _declared(path: Path) -> Declared:
    """What a city says of its own table."""
    is_in_a_city = (path.parent / "city.toml").exists()
    return dict(table_files(path.parent, READINGS) if is_in_a_city else ()).get(path, Declared())


def _readings(path: Path, declared: Declared, setting: Setting) -> Frame:
    sources = sources_in(path, [READINGS], declared, setting, notes=[])
    return Frame.joined([f for each in sources if each.kind is READINGS for f in each.frames()])


def batches_of(region: str, mode: Mode, records: Iterable[Dated]) -> Iterator[tuple[int, bytes]]:
    """Each with the hour that it reaches. The records should be in order of hour."""
    lists: dict[str, list[dict[str, Any]]] = defaultdict(list)
    first = last = count = size = 0

    def batch() -> tuple[int, bytes]:
        return last, json.dumps({"region": region, "mode": mode, **lists}).encode()

    for hour, kind, record in records:
        length = len(json.dumps(record)) + 2
        full = count == RECORDS_A_BATCH or size + length > MOST_BATCH_BYTES - 1000
        if lists and (full or hour >= first + HOURS_A_BATCH):
            yield batch()
            lists.clear()
        if not lists:
            first, count, size = hour, 0, 0
        lists[kind].append(record)
        last, count, size = hour, count + 1, size + length
    if lists:
        yield batch()
