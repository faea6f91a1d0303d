"""One import, from its files to its report."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from hazegrid.cityfiles.importing.coverage import Coverage
from hazegrid.cityfiles.importing.drafts import Drafts, drafting
from hazegrid.cityfiles.importing.receipts import RECEIPTS, Receipts
from hazegrid.cityfiles.importing.report import REFUSALS, Refusals, Report
from hazegrid.cityfiles.importing.settings import CityFile, box_around
from hazegrid.cityfiles.importing.targets import StationList, Target
from hazegrid.cityfiles.importing.writing import csv_writer
from hazegrid.cityfiles.sources.declared import Declared
from hazegrid.cityfiles.sources.files import sources_in, table_files
from hazegrid.cityfiles.sources.headers import NoHeader
from hazegrid.cityfiles.sources.kinds import KINDS, PHOTOS, READINGS, STATIONS, Kind
from hazegrid.cityfiles.sources.roster import Roster
from hazegrid.cityfiles.sources.source import Setting, Source
from hazegrid.domain.errors import UserError
from hazegrid.domain.records import REACH_KM
from hazegrid.domain.region import Region
from hazegrid.messages.public import Refusal


@dataclass(frozen=True)
class Request:
    folder: Path
    files: Sequence[Path] = ()  # with none, the folder's own tables are only read
    settings: dict[str, Any] = field(default_factory=dict)  # for city.toml
    boundary: Path | None = None
    declared: Declared = field(default_factory=Declared)
    table: str | None = None  # if the files' headers do not show it


@dataclass(frozen=True)
class Input:
    path: Path
    kinds: Collection[Kind]
    declared: Declared


def import_files(request: Request) -> Report:
    """Raises `UserError`, and then has changed nothing."""
    with drafting(request.folder) as drafts:
        city_file = CityFile(request.folder, request.settings, request.boundary)
        inputs = _inputs(request)
        if not (region := city_file.region()):
            scout = Setting(city_file.zone, None, (faults := list[Refusal]()).append)
            StationList(drafts, scout)
            unknown = _place_stations(inputs, scout)
            causes = [*(f"{each.record}: {each.reason}" for each in faults[:1]), *unknown]
            if causes and not scout.roster.places:
                raise UserError(causes[0])
            city_file.set("bbox", [*box_around(scout.roster, city_file.zone)])
            region = city_file.region()
            assert region
        with csv_writer(path := drafts.of(REFUSALS), ("file", "line", "lost", "reason")) as writer:
            report = _Import(drafts, region, Refusals(writer), bool(request.files)).run(inputs)
        if not report.refusals.counts:
            path.unlink()
            if not request.files:
                drafts.keep(REFUSALS)  # a check does not lose the last import's list
        report.notes += city_file.notes(region)
        city_file.save(drafts)
    return report


def _inputs(request: Request) -> list[Input]:
    own = [
        Input(path, [kind], declared)
        for kind in KINDS.values()
        for path, declared in table_files(request.folder, kind)
    ]
    for path in request.files:
        if not path.is_file():
            raise UserError(f"there is no file {path}")
        if any(path.samefile(each.path) for each in own):
            raise UserError(f"{path} is the city's own table; to check it, name no files")
    kinds = [KINDS[request.table]] if request.table else KINDS.values()
    return [Input(path, kinds, request.declared) for path in request.files] or own


def _place_stations(inputs: list[Input], setting: Setting) -> list[NoHeader]:
    """Quietly, and before all else: readings may come before their stations, or give the box."""
    unknown = []
    for each in inputs:
        try:
            for source in sources_in(each.path, each.kinds, each.declared, setting, []):
                if source.kind is STATIONS or (source.places_stations and not setting.region):
                    for _ in source.frames():
                        pass
        except NoHeader as failure:  # such as one that names stations yet to come
            unknown.append(failure)
    return unknown


class _Import:
    def __init__(self, drafts: Drafts, region: Region, refusals: Refusals, adds: bool) -> None:
        self._drafts, self._adds = drafts, adds
        self._report = Report(region, Coverage(region), refusals)
        self._setting = Setting(
            region.zone, region, refusals.add, Roster(), knows_all_stations=True
        )
        self._targets: dict[str, Target] = {}
        self._names: list[str] = [""]  # of the sources, by turn
        self._used = 0

    def run(self, inputs: list[Input]) -> Report:
        report, setting, folder = self._report, self._setting, self._drafts.folder
        stations, receipts = StationList(self._drafts, setting), Receipts(folder)
        _place_stations(inputs, replace(setting, refuse=lambda _: None, fills_only=True))
        for each in inputs:
            self._read_file(each, receipts)
        if self._adds and not self._used:
            causes = [f"{each.record}: {each.reason}" for each in report.refusals.first[:3]]
            raise UserError("; ".join(["no row can be used", *causes, *report.notes[:3]]))
        self._check_places()

        if not table_files(folder, READINGS):
            self._target(READINGS)
        if self._adds or not inputs:
            report.tables += filter(None, [stations.write()])
        report.tables += [target.write(self._outdone) for target in self._targets.values()]
        report.stations = [*setting.roster.places]
        if self._adds:
            receipts.save(self._drafts)
        return report

    def _read_file(self, each: Input, receipts: Receipts) -> None:
        notes, zone = self._report.notes, self._report.region.timezone
        receipt, earlier = receipts.of(each.path, each.declared, zone)
        earlier = earlier if self._adds else None
        self._setting.roster.settle()
        setting = replace(self._setting, fills_only=receipt == earlier)
        for source in sources_in(each.path, each.kinds, each.declared, setting, notes):
            if earlier and (options := receipt.moves(earlier, source)):
                raise UserError(
                    f"{source.name} was imported before with another {options[0]}, and those rows "
                    f"would remain. Use a new folder; or delete {RECEIPTS} and the tables that "
                    "imports wrote, and import every file again"
                )
            if earlier and earlier.declared.columns != receipt.declared.columns:
                notes.append(f"{source.name}: values that another --column gave before remain")
            self._read(source, each.path, setting.fills_only)
            if source.rows_used:
                receipts.add(receipt)

    def _check_places(self) -> None:
        region, outside = self._report.region, []
        for station, places in self._setting.roster.places.items():
            lat, lon = places[max(places)][:2]
            if (km := region.cells.km_outside(lat, lon)) > REACH_KM:  # as a public format placed it
                raise UserError(f"{station} lies {km:,.0f} km outside {region.name}")
            if (cell := region.cells.at(lat, lon)) is None or not region.maps(cell):
                outside.append(station)
        if outside:
            self._report.notes.append(f"Outside the map, which they inform: {', '.join(outside)}")

    def _read(self, source: Source, path: Path, is_repeat: bool) -> None:
        turn = len(self._names) * (-1 if is_repeat else 1)
        self._names.append(source.name)
        for frame in source.frames():
            if source.kind is READINGS:
                self._report.coverage.add(frame)
            if source.kind is PHOTOS:  # the pictures stay where they are
                files = (path.resolve().parent / name.replace("\\", "/") for name in frame["file"])
                frame.columns["file"] = np.array([*map(str, files)], object)
            if self._adds and len(frame):
                self._target(source.kind).spool.add(frame, turn)
        self._used += source.rows_used
        self._report.read(source)

    def _target(self, kind: Kind) -> Target:
        if kind.name not in self._targets:
            self._targets[kind.name] = Target(self._drafts, kind, self._setting)
        return self._targets[kind.name]

    def _outdone(self, turn: int, line: int) -> None:
        reason = "a later row gives another value for the same time and place"
        ref = f"{self._names[abs(turn)]} line {line}"
        self._setting.refuse(Refusal(record=ref, code="value-dropped", reason=reason))
