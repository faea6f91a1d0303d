"""Reads a whole city folder, and serves its records as batches, one hour at a time."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from hazegrid.cityfiles.cameras import read_cameras
from hazegrid.cityfiles.catalogues import read_catalogues
from hazegrid.cityfiles.city_file import has_section
from hazegrid.cityfiles.districts import read_city_districts
from hazegrid.cityfiles.expert import read_experts_network
from hazegrid.cityfiles.photo_files import PhotoFile, photo_file
from hazegrid.cityfiles.poi_counts import counts_by_cell
from hazegrid.cityfiles.sources.context import ReadContext
from hazegrid.cityfiles.sources.files import declared_in_city_file, sources_in, table_files
from hazegrid.cityfiles.sources.frames import Frame
from hazegrid.cityfiles.sources.instruments import combined
from hazegrid.cityfiles.sources.kinds import KINDS, READINGS, STATIONS
from hazegrid.cityfiles.station_fields import DERIVED_FIELDS, derived_fields
from hazegrid.domain.arrays import Array
from hazegrid.domain.errors import Refused, UserError
from hazegrid.domain.records import SENSOR_FIELDS, Poi
from hazegrid.domain.region import Region
from hazegrid.messages.batching import build_batches
from hazegrid.messages.public import Refusal

HOURLY = ("readings", "weather", "traffic", "reports")
# Readings that lie this far from all others, and cover fewer than STRAY_HOURS, are taken to have a
# mistyped date. Keeping them would make a replay run through years of empty hours.
STRAY_GAP_HOURS = 90 * 24
STRAY_HOURS = 24
MIN_SHARE_ON_MINUTE = 0.9  # hours start at :00, :15, :30 or :45 if over this share of readings do


class City:
    """All the records of a city folder, held in columns at about 100 bytes a row.

    Hours are numbered as by `Region.hour_of`. `refusals` lists the rows and values that could not
    be used, and `notes` tells of ignored columns and sheets. `network` is the fuser's starting
    Bayesian network, if the folder has one. Raises `UserError` if a whole table is unusable.
    """

    def __init__(self, folder: Path, region: Region) -> None:
        self._folder, self.region = folder, region
        self.refusals: list[Refusal] = []
        self.notes: list[str] = []
        self.network = read_experts_network(folder)
        self.districts = read_city_districts(folder, region)
        self.catalogues = read_catalogues(folder, region)
        context = ReadContext(region.zone, region, self.refusals.append)
        tables = self._read(context)
        tables["readings"] = combined(tables["readings"])
        self.notes += context.registry.unstated_kinds()
        self._stations = context.registry.frame()
        self._derived = derived_fields(self._stations, tables["readings"])
        self._infer_hour_start(tables["readings"])
        self._hours = {name: self._by_hour(name, tables[name]) for name in HOURLY}
        self._readings = self._hours["readings"]
        self._drop_strays()
        issued = self._hours_of(tables["weather-forecasts"]["issued_at"])
        order = np.argsort(issued, kind="stable")
        self._forecasts, self._issued = tables["weather-forecasts"].only(order), issued[order]
        self._pois = counts_by_cell(map(_poi, tables["pois"].records()), region.cells)
        self._photos = self._read_photos(tables["photos"])

    @cached_property
    def hours(self) -> range:
        """The hours from the first reading to the last, or to a camera's last frame soon after."""
        first, last = min(self._readings, default=0), max(self._readings, default=-1)
        frames = (h for h, files in self._photos.items() if any(f.photo.camera for f in files))
        return range(first, max([last, *(h for h in frames if h - last < STRAY_GAP_HOURS)]) + 1)

    @property
    def forecast_hours(self) -> range:
        """The hours from the first weather forecast's issue to the last one's."""
        return range(self._issued[0], self._issued[-1] + 1) if len(self._issued) else range(0)

    def station_batches(self, without: Collection[str] = ()) -> Iterator[bytes]:
        """Yields the batches to send before any hour: the stations, then the points of interest.

        `without` names fields to leave out of the stations' records.
        """
        complete = (row | self._derived[row["station_id"]] for row in self._stations.records())
        rows = ({k: v for k, v in row.items() if k not in without} for row in complete)
        stations = zip(rows, self._stations.lines.tolist(), strict=True)
        yield from self._batches("stations", {"stations": (s | {"ref": r} for s, r in stations)})
        pois = (poi.model_dump() | {"ref": f"pois: {poi.category}"} for poi in self._pois)
        yield from self._batches("pois", {"pois": pois})

    def batches(self, hour: int, first: int | None = None) -> Iterator[bytes]:
        """Yields the batches that hold an hour's readings, weather, traffic and crowd reports.

        They also hold the weather forecasts that were issued in that hour. `first` is the first
        hour that is played, by default that of the readings. It also gets the earlier forecasts for
        hours from then on.
        """
        first = self.hours.start if first is None else first
        frames = {name: hours[hour] for name, hours in self._hours.items() if hour in hours}
        issued = range(0 if hour == first else hour, hour + 1)
        if len(forecasts := self._forecasts_in(issued, first)):
            frames["weather_forecasts"] = forecasts
        return self._batches(str(hour), {name: _records(each) for name, each in frames.items()})

    def forecast_batches(self, before: int, first: int) -> Iterator[bytes]:
        """Yields the weather forecasts issued before one hour, for the hours from `first` on."""
        records = _records(self._forecasts_in(range(before), first))
        return self._batches("forecasts", {"weather_forecasts": records})

    def photos(self, hour: int) -> list[PhotoFile]:
        return self._photos.get(hour, [])

    def has_phone_photos(self, hours: range) -> bool:
        """Whether these hours have any photo that is not a fixed camera's frame."""
        return any(not file.photo.camera for hour in hours for file in self.photos(hour))

    def rows_outside(self, hours: range) -> dict[str, int]:
        """Counts the traffic records, reports and photos that lie outside `hours`, by table.

        Weather is not counted, because a weather file often covers a longer period than is needed.
        """
        tables: dict[str, dict[int, Any]] = {**self._hours, "photos": self._photos}
        counts: Counter[str] = Counter()
        for name in ("traffic", "reports", "photos"):
            counts[name] = sum(len(rows) for h, rows in tables[name].items() if h not in hours)
        return dict(+counts)

    def fingerprint(self, cells: list[int] | None, first: int | None = None) -> str:
        """Returns two hashes of the city's records, so that a resumed replay can detect a change.

        The first hash covers only the fields that release 0.1.0 had, so that a replay begun by that
        release can resume. The second follows a space, and covers the newer fields and tables.
        `first` is the first hour that is played, by default that of the readings.
        """
        digest = hashlib.sha256(f"{self.region.model_dump_json()} {cells} {self.network}".encode())
        second = hashlib.sha256()
        if first not in (None, self.hours.start):
            digest.update(f"from {first}".encode())
        digest.update(b"".join(self.station_batches(without=("status", *DERIVED_FIELDS))))
        second.update(b"".join(self.station_batches()))
        for name, hours in self._hours.items():
            for frame in filter(None, map(hours.get, self.hours)):
                newer = SENSOR_FIELDS if name == "readings" else ()
                digest.update(f"{name} {[c for c in frame.columns if c not in newer]}".encode())
                for column, each in frame.columns.items():
                    (second if column in newer else digest).update(orjson.dumps(each.tolist()))
        if len(forecasts := self._forecasts_in(range(self.hours.stop), self.hours.start)):
            second.update(orjson.dumps({c: each.tolist() for c, each in forecasts.columns.items()}))
        for files in self._photos.values():
            digest.update(str([(f.photo.id, f.path.stat().st_size) for f in files]).encode())
            second.update("".join(f.photo.device_id for f in files if f.photo.camera).encode())
        return f"{digest.hexdigest()} {second.hexdigest()}"

    def _batches(self, label: str, lists: dict[str, Iterable[Any]]) -> Iterator[bytes]:
        records = ((kind, record) for kind, rows in lists.items() for record in rows)
        built = build_batches(self.region.name, f"folder/{label}", records, encode=orjson.dumps)
        return (batch for _, batch in built)

    def _read(self, context: ReadContext) -> dict[str, Frame]:
        """Reads every table of the folder, and returns one frame for each kind of table."""
        frames: dict[str, list[Frame]] = {name: [] for name in KINDS}
        files = {name: table_files(self._folder, kind) for name, kind in KINDS.items()}
        for name, kind in KINDS.items():
            for path, declared in files[name]:
                context.registry.start_table()
                with declared_in_city_file(kind):
                    for source in sources_in(path, [kind], declared, context, self.notes):
                        for frame in source.frames():
                            frame.columns["ref"] = np.full(len(frame), None)
                            frame["ref"].fill(source.name)
                            frames[source.kind.name].append(frame)
        if not has_section(self._folder, "feeds"):
            for kind in (READINGS,) if context.registry.places else (STATIONS, READINGS):
                if not files[kind.name]:
                    raise UserError(f"{self._folder} has no {kind.name}.csv")
        return {name: Frame.joined(frames.pop(name)) for name in KINDS}

    def _read_photos(self, frame: Frame) -> dict[int, list[PhotoFile]]:
        hours: dict[int, list[PhotoFile]] = defaultdict(list)
        cameras = read_cameras(self._folder, self.region)
        for record in _records(frame):
            try:
                hour, file = photo_file(record, self._folder, self.region, cameras)
                hours[hour].append(file)
            except Refused as refused:
                self._refuse(record["ref"], refused.reason)
        return {hour: sorted(each, key=lambda f: str(f.photo.time)) for hour, each in hours.items()}

    def _infer_hour_start(self, readings: Frame) -> None:
        """Sets the minute at which the region's hours start, if the settings do not give it.

        In a time zone with a half-hour offset, some monitoring agencies average over local hours,
        and others over UTC hours.
        """
        if len(readings) and self.region.hour_starts_at is None:
            counts = np.bincount((readings["time"] // 60 % 60).astype(int))
            minute = int(counts.argmax())
            if minute in (0, 15, 30, 45) and counts[minute] > MIN_SHARE_ON_MINUTE * len(readings):
                self.region = self.region.model_copy(update={"hour_starts_at": minute})

    def _hours_of(self, times: Array) -> Array:
        return np.asarray((times - self.region.first_hour.timestamp()) // 3600, int)

    def _by_hour(self, name: str, frame: Frame) -> dict[int, Frame]:
        """Splits a table's records into one frame for each hour.

        Crowd reports are sorted by time, and other rows keep their order.
        """
        hours = self._hours_of(frame["time"])
        order = np.argsort(frame["time"] if name == "reports" else hours, kind="stable")
        frame = frame.only(order)
        found, starts, counts = np.unique(hours[order], return_index=True, return_counts=True)
        spans = map(slice, starts, starts + counts)
        return dict(zip(found.tolist(), map(frame.only, spans), strict=True))

    def _forecasts_in(self, issued: range, first: int) -> Frame:
        """Returns the weather forecasts of some hours of issue, for the hours from `first` on."""
        start, stop = np.searchsorted(self._issued, [issued.start, issued.stop])
        frame = self._forecasts.only(slice(start, stop))
        return frame.only(self._hours_of(frame["time"]) >= first)

    def _drop_strays(self) -> None:
        """Refuses short runs of readings that are dated months away from all other readings."""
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
    """Yields a frame's records, each with its file and line as its `ref`."""
    for record, line in zip(frame.records(), frame.lines.tolist(), strict=True):
        record["ref"] += f" line {line}"
        yield record


def _poi(row: dict[str, Any]) -> Poi:
    row["count"] = int(row.get("count", 1))
    return Poi.model_construct(**row)
