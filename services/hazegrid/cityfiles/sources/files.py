"""The tables in a file, and the files in a city folder."""

from collections.abc import Collection, Iterator
from pathlib import Path

from pydantic import RootModel

from hazegrid.cityfiles.city_file import read_section
from hazegrid.cityfiles.sources.declared import Declared
from hazegrid.cityfiles.sources.headers import NoHeader, find_header, weather_in
from hazegrid.cityfiles.sources.kinds import KINDS, READINGS, Kind
from hazegrid.cityfiles.sources.quantities import with_quantity
from hazegrid.cityfiles.sources.source import Setting, Source
from hazegrid.cityfiles.tables.pages import pages_of
from hazegrid.domain.errors import UserError

SUFFIXES = (".csv", ".csv.gz", ".tsv", ".tsv.gz", ".xlsx")
IMPORTED = ".imported.csv"  # beside a table that `hazegrid import` must not rewrite


def sources_in(
    path: Path, kinds: Collection[Kind], declared: Declared, setting: Setting, notes: list[str]
) -> Iterator[Source]:
    """Read each before asking for the next. `notes` gains what they pass over."""
    failures = []
    with pages_of(path, declared.encoding) as pages:
        for page in pages:
            try:
                header = with_quantity(page, find_header(page, kinds, declared, setting.roster))
            except NoHeader as failure:
                failures.append(failure)
                continue
            has_weather = header.format.has_weather and header.kind is READINGS
            used: set[int] = set()
            for each in [header, weather_in(header)] if has_weather else [header]:
                yield (source := Source(page, each, setting))
                used |= source.used
                notes += source.notes
            unused = [c.strip() for n, c in enumerate(header.top.cells) if n not in used]
            # A known format's other columns are no surprise, unless they may be stations.
            if any(unused) and (header.stations or not header.format.name):
                notes.append(f"{page.name}: columns not used: {', '.join(filter(None, unused))}")
        if len(failures) == len(pages):
            raise failures[0] if failures else NoHeader(f"{path.name} has no visible sheet")
    notes += [f"A sheet is not used: {failure}" for failure in failures]


def table_files(folder: Path, kind: Kind) -> list[tuple[Path, Declared]]:
    """The folder's own table, and then what was imported beside it."""
    names = [kind.name + suffix for suffix in SUFFIXES]
    paths = sorted(path for path in folder.iterdir() if path.name.lower() in names)
    if paths[1:]:
        raise UserError(f"{folder} has both {paths[0].name} and {paths[1].name}")
    files = [(path, declared_of(folder, kind)) for path in paths]
    imported = folder / f"{kind.name}{IMPORTED}"
    return [*files, (imported, Declared())] if imported.exists() else files


def declared_of(folder: Path, kind: Kind) -> Declared:
    if not (folder / "city.toml").exists():
        return Declared()
    sections = read_section(folder, "sources", RootModel[dict[str, Declared]]).root
    if unknown := sorted({*sections} - {*KINDS}):
        raise UserError(
            f"{folder / 'city.toml'}: sources.{unknown[0]} names no table; "
            f"they are {', '.join(KINDS)}"
        )
    return sections.get(kind.name, Declared())
