"""A city folder, sorted into hourly batches."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from hazegrid.cityfiles.city_file import has_section
from hazegrid.cityfiles.expert import read_experts_network
from hazegrid.cityfiles.photo_files import PhotoFile, photo_file
from hazegrid.cityfiles.poi_counts import counts_by_cell
from hazegrid.cityfiles.sources.files import sources_in, table_files
from hazegrid.cityfiles.sources.frames import Frame
from hazegrid.cityfiles.sources.kinds import KINDS, READINGS, STATIONS
from hazegrid.cityfiles.sources.source import Setting
from hazegrid.cityfiles.station_fields import DERIVED_FIELDS, derived_fields
from hazegrid.cityfiles.tables import Row
from hazegrid.domain.errors import Refused, UserError
from hazegrid.domain.records import SENSOR_FIELDS, Poi
from hazegrid.domain.region import Region
from hazegrid.messages.public import MOST_BATCH_BYTES, MOST_RECORDS, Refusal

HOURLY = ("readings", "weather", "traffic", "reports")
# A few hours this far from all the others are typing errors, not a reason to replay years.
STRAY_GAP_HOURS = 90 * 24
STRAY_HOURS = 24


class City:
    """Holds its records in columns, at about 100 bytes a row."""

    def __init__(self, folder: Path, region: Region) -> None:
        self._folder, self.region = folder, region
        self.refusals: list[Refusal] = []
        self.notes: list[str] = []
        self.network = read_experts_network(folder)
        setting = Setting(region.zone, region, self.refusals.append)
        tables = self._read(setting)
        self._stations = setting.roster.frame()
        self._derived = derived_fields(self._stations, tables["readings"])
        self._follow_the_stations_hours(tables["readings"])
        self._hours = {name: self._by_hour(name, tables[name]) for name in HOURLY}
        self._readings = self._hours["readings"]
        self._drop_strays()
        pois = (Poi.model_construct(**_counted(each)) for each in tables["pois"].records())
        self._pois = counts_by_cell(pois, region.cells)
        self._photos = self._read_photos(tables["photos"])

    @property
    def hours(self) -> range:
        """From the first reading to the last."""
        return range(min(self._readings, default=0), max(self._readings, default=-1) + 1)

    def station_batches(self, without: Collection[str] = ()) -> Iterator[bytes]:
        """What goes before any hour: the stations, and the points of interest."""
        whole = (row | self._derived[row["station_id"]] for row in self._stations.records())
        rows = ({k: v for k, v in row.items() if k not in without} for row in whole)
        stations = zip(rows, self._stations.lines.tolist(), strict=True)
        yield from self._batches("stations", {"stations": (s | {"ref": r} for s, r in stations)})
        pois = (poi.model_dump() | {"ref": f"pois: {poi.category}"} for poi in self._pois)
        yield from self._batches("pois", {"pois": pois})

    def batches(self, hour: int) -> Iterator[bytes]:
        frames = {name: hours[hour] for name, hours in self._hours.items() if hour in hours}
        return self._batches(str(hour), {name: _records(each) for name, each in frames.items()})

    def photos(self, hour: int) -> list[PhotoFile]:
        return self._photos.get(hour, [])

    def rows_outside(self, hours: range) -> dict[str, int]:
        """By table; weather aside, which often covers more than it needs to."""
        tables: dict[str, dict[int, Any]] = {**self._hours, "photos": self._photos}
        counts = {
            name: sum(len(rows) for hour, rows in tables[name].items() if hour not in hours)
            for name in ("traffic", "reports", "photos")
        }
        return {name: count for name, count in counts.items() if count}

    def fingerprint(self, cells: list[int] | None) -> str:
        """Fields that release 0.1.0 lacked follow a space, so that a replay of its resumes."""
        digest = hashlib.sha256(f"{self.region.model_dump_json()} {cells} {self.network}".encode())
        sensors = hashlib.sha256()
        digest.update(b"".join(self.station_batches(without=("status", *DERIVED_FIELDS))))
        sensors.update(b"".join(self.station_batches()))
        for name, hours in self._hours.items():
            for frame in filter(None, map(hours.get, self.hours)):
                apart = SENSOR_FIELDS if name == "readings" else ()
                digest.update(f"{name} {[c for c in frame.columns if c not in apart]}".encode())
                for column, each in frame.columns.items():
                    (sensors if column in apart else digest).update(orjson.dumps(each.tolist()))
        for files in self._photos.values():
            digest.update(str([(f.photo.id, f.path.stat().st_size) for f in files]).encode())
        return f"{digest.hexdigest()} {sensors.hexdigest()}"

    def _batches(self, label: str, records: dict[str, Iterable[Any]]) -> Iterator[bytes]:
        parts: list[dict[str, list[bytes]]] = []
        size = count = 0
        for kind, rows in records.items():
            for row in map(orjson.dumps, rows):
                size, count = size + len(row) + 1, count + 1
                if not parts or size > MOST_BATCH_BYTES - 1000 or count > MOST_RECORDS:
                    parts.append(defaultdict(list))
                    size, count = len(row), 1
                parts[-1][kind].append(row)
        for number, part in enumerate(parts):
            head = json.dumps({"region": self.region.name, "id": f"folder/{label}/{number}"})
            lists = (b',"%s":[%s]' % (kind.encode(), b",".join(part[kind])) for kind in part)
            yield head[:-1].encode() + b"".join(lists) + b"}"

    def _read(self, setting: Setting) -> dict[str, Frame]:
        frames: dict[str, list[Frame]] = {name: [] for name in KINDS}
        files = {name: table_files(self._folder, kind) for name, kind in KINDS.items()}
        for name, kind in KINDS.items():
            for path, declared in files[name]:
                setting.roster.settle()
                for source in sources_in(path, [kind], declared, setting, self.notes):
                    for frame in source.frames():
                        frame.columns["ref"] = np.full(len(frame), None)
                        frame["ref"].fill(source.name)
                        frames[source.kind.name].append(frame)
        if not has_section(self._folder, "feeds"):
            for kind in (READINGS,) if setting.roster.places else (STATIONS, READINGS):
                if not files[kind.name]:
                    raise UserError(f"{self._folder} has no {kind.name}.csv")
        return {name: Frame.joined(frames.pop(name)) for name in KINDS}

    def _read_photos(self, frame: Frame) -> dict[int, list[PhotoFile]]:
        hours: dict[int, list[PhotoFile]] = defaultdict(list)
        for record in _records(frame):
            row = Row(record.pop("ref"), {name: str(value) for name, value in record.items()})
            try:
                hour, file = photo_file(row, self._folder, self.region)
                hours[hour].append(file)
            except Refused as refused:
                self._refuse(row.ref, refused.reason)
        return {
            hour: sorted(files, key=lambda f: str(f.photo.time)) for hour, files in hours.items()
        }

    def _follow_the_stations_hours(self, readings: Frame) -> None:
        """Some networks in half-hour zones average local hours, and some UTC hours."""
        if len(readings) and self.region.hour_starts_at is None:
            counts = np.bincount((readings["time"] // 60 % 60).astype(int))
            minute = int(counts.argmax())
            if minute in (0, 15, 30, 45) and counts[minute] > 0.9 * len(readings):
                self.region = self.region.model_copy(update={"hour_starts_at": minute})

    def _by_hour(self, name: str, frame: Frame) -> dict[int, Frame]:
        """Reports go in the order of their times, and other rows in that of the file."""
        hours = ((frame["time"] - self.region.first_hour.timestamp()) // 3600).astype(int)
        order = np.argsort(frame["time"] if name == "reports" else hours, kind="stable")
        frame = frame.only(order)
        found, starts, counts = np.unique(hours[order], return_index=True, return_counts=True)
        spans = map(slice, starts, starts + counts)
        return dict(zip(found.tolist(), map(frame.only, spans), strict=True))

    def _drop_strays(self) -> None:
        runs: list[list[int]] = []
        for hour in self._readings:
            if not runs or hour - runs[-1][-1] > STRAY_GAP_HOURS:
                runs.append([])
            runs[-1].append(hour)
        for run in runs:
            for hour in run if len(run) < min(STRAY_HOURS, max(map(len, runs))) else []:
                reason = f"{self.region.start_of(hour):%F} is months from the other readings"
                for record in _records(self._readings.pop(hour)):
                    self._refuse(record["ref"], reason)

    def _refuse(self, ref: str, reason: str) -> None:
        self.refusals.append(Refusal(record=ref, code="invalid", reason=reason))


def _records(frame: Frame) -> Iterator[dict[str, Any]]:
    for record, line in zip(frame.records(), frame.lines.tolist(), strict=True):
        record["ref"] += f" line {line}"
        yield record


def _counted(poi: dict[str, Any]) -> dict[str, Any]:
    return poi | {"count": int(poi.get("count", 1))}
