"""The folder's tables that an import adds to. It rewrites none that would lose by it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from hazegrid.cityfiles.importing.drafts import Drafts
from hazegrid.cityfiles.importing.merging import HELD, merge
from hazegrid.cityfiles.importing.spool import Spool
from hazegrid.cityfiles.importing.writing import as_cell, as_cells, csv_writer, header_of, is_plain
from hazegrid.cityfiles.sources.declared import Declared
from hazegrid.cityfiles.sources.files import IMPORTED, declared_of, sources_in, table_files
from hazegrid.cityfiles.sources.frames import is_given
from hazegrid.cityfiles.sources.kinds import STATIONS, Kind
from hazegrid.cityfiles.sources.roster import Roster
from hazegrid.cityfiles.sources.source import Setting
from hazegrid.domain.errors import UserError
from hazegrid.messages.public import Refusal


class Unsound(UserError):
    """A table has a row that rewriting it would lose."""


def _halt(refusal: Refusal) -> None:
    raise Unsound(f"{refusal.record}: {refusal.reason}. Mend or remove that row first")


def _own_file(folder: Path, kind: Kind) -> Path:
    """The table itself, unless the operator has written one in a form of their own."""
    files = table_files(folder, kind)
    is_ours = not files or (len(files) == 1 and is_plain(files[0][0], kind))
    if is_ours and declared_of(folder, kind) == Declared():  # or it would be converted twice
        return folder / f"{kind.name}.csv"
    return folder / f"{kind.name}{IMPORTED}"


class Target:
    def __init__(self, drafts: Drafts, kind: Kind, setting: Setting) -> None:
        self._drafts, self._kind = drafts, kind
        self._setting = replace(setting, refuse=_halt, roster=Roster(), knows_all_stations=False)
        try:
            self._load(path := _own_file(drafts.folder, kind))
        except Unsound:
            if path.name.endswith(IMPORTED):
                raise
            self._load(drafts.folder / f"{kind.name}{IMPORTED}")

    def _load(self, path: Path) -> None:
        self._name, self.spool = path.name, Spool(self._kind, self._drafts.scratch)
        if path.exists():
            notes: list[str] = []
            for source in sources_in(path, [self._kind], Declared(), self._setting, notes):
                for frame in source.frames():
                    self.spool.add(frame, HELD)
            if notes:
                raise Unsound(f"{notes[0]}. An import would lose them")

    def write(self, outdone: Callable[[int, int], None]) -> str:
        """Returns what changed. `outdone` is told each contradicted row's turn and line."""
        rows = new = corrected = 0
        words, header = self.spool.words, header_of(self._kind, self.spool.filled)
        with csv_writer(self._drafts.of(self._name), header) as writer:
            for batch in self.spool.batches():
                merged = merge(self._kind, batch)
                writer.writerows(as_cells(self._kind, header, merged.rows, words))
                rows, new = rows + len(merged.rows), new + merged.new
                corrected += merged.corrected
                for turn, line in merged.outdone.tolist():
                    outdone(turn, line)
        return _summary(self._name, rows, new, corrected)


class StationList:
    """Puts the folder's stations on the roster, and later writes the roster back."""

    def __init__(self, drafts: Drafts, setting: Setting) -> None:
        self._drafts, self._roster = drafts, setting.roster
        self._path = _own_file(drafts.folder, STATIONS)
        self._elsewhere: set[tuple[str, ...]] = set()
        for path, declared in table_files(drafts.folder, STATIONS):
            faults: list[Refusal] = []
            setting.roster.settle()
            refuse = _halt if path.name.endswith(IMPORTED) else faults.append
            own = replace(setting, refuse=refuse)
            for source in sources_in(path, [STATIONS], declared, own, []):
                [*source.frames()]
            if faults:
                self._path = drafts.folder / f"{STATIONS.name}{IMPORTED}"
            if path != self._path:
                self._elsewhere = {*self._rows()}
        self._before = self._rows()
        setting.roster.settle()

    def write(self) -> str | None:
        rows = [row for row in self._rows() if row not in self._elsewhere]
        if self._rows() == self._before and table_files(self._drafts.folder, STATIONS):
            return None
        frame = self._roster.frame()
        header = header_of(STATIONS, [n for n in STATIONS.rare if is_given(frame[n]).any()])
        with csv_writer(self._drafts.of(self._path.name), header) as writer:
            writer.writerows(row[: len(header)] for row in rows)
        changed, known = {*rows} - {*self._before}, {row[0] for row in self._before}
        corrected = sum(row[0] in known for row in changed)
        return _summary(self._path.name, len(rows), len(changed) - corrected, corrected)

    def _rows(self) -> list[tuple[str, ...]]:
        frame = self._roster.frame()
        columns = ([as_cell(n, value) for value in frame[n].tolist()] for n in STATIONS.columns)
        return [*zip(*columns, strict=True)]


def _summary(name: str, rows: int, new: int, changed: int) -> str:
    return f"{name}: {new:,} new, {changed:,} changed, {rows:,} in all"
