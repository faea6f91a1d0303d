"""Lists a city folder's files, and tells which of them hold settings and which hold records."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from hazegrid.cityfiles.city_file import read_geometry_files
from hazegrid.domain.errors import UserError

Stamp = tuple[int, int]  # a file's size and modification time
Files = dict[Path, Stamp]


def all_files(folder: Path) -> Files:
    """Returns the folder's own files, and those elsewhere that its settings name."""
    return {p: _stamp(p) for p in sorted(folder.iterdir()) if p.is_file()} | settings_files(folder)


def settings_files(folder: Path) -> Files:
    """Returns `city.toml`, the files of the boundary and the districts, and the translations."""
    paths = [folder / "city.toml", *sorted(folder.glob("[!.]*.[pP][oO]"))]
    with suppress(UserError):  # loading the folder will report it
        paths += _geometry_files(folder, _stamp(paths[0]))
    return {path: _stamp(path) for path in paths if path.is_file()}


def record_files(folder: Path) -> Files:
    """Returns the files other than the settings, and than an editor's hidden or backup copies."""
    settings = settings_files(folder)
    return {
        path: stamp
        for path, stamp in all_files(folder).items()
        if not (path in settings or path.name.startswith(".") or path.name.endswith("~"))
    }


@lru_cache(maxsize=1024)
def _geometry_files(folder: Path, settings: Stamp) -> list[Path]:
    files = read_geometry_files(folder)
    return [folder / name for name in (files.boundary, files.districts) if name]


def _stamp(path: Path) -> Stamp:
    stat = path.stat()
    return stat.st_size, stat.st_mtime_ns
