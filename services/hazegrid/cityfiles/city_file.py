"""`city.toml`: the region, and the sections that only `ingest` reads."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from hazegrid.domain.errors import UserError, explain
from hazegrid.domain.region import Region

SECTIONS = ("feeds", "sources")
MOST_BYTES = 1_000_000
MOST_DEPTH = 20  # the settings need four
MOST_DOTS = 2000  # in a line, which may hold every alert

Model = TypeVar("Model", bound=BaseModel)


def read_region(folder: Path) -> Region:
    return region_of(_read(folder), folder)


def region_of(settings: dict[str, Any], folder: Path) -> Region:
    """A boundary is named by its path from the folder."""
    settings = {key: value for key, value in settings.items() if key not in SECTIONS}
    place = f"{folder / 'city.toml'}"
    if (name := settings.pop("boundary", None)) is None:
        return _validated(Region, settings, place)
    if not isinstance(name, str):
        raise UserError(f"{place}: boundary should be the name of a GeoJSON file")
    from hazegrid.cityfiles.boundary import Boundary

    boundary = Boundary(folder / name.replace("\\", "/"))
    settings.setdefault("bbox", boundary.box)
    cells = _validated(Region, settings | {"alerts": ()}, place).cells
    return _validated(Region, settings | {"mapped_runs": boundary.runs(cells)}, place)


def read_section(folder: Path, section: str, model: type[Model]) -> Model:
    return _validated(model, _read(folder).get(section, {}), f"{folder / 'city.toml'}: {section}")


def has_section(folder: Path, section: str) -> bool:
    return (folder / "city.toml").exists() and section in _read(folder)


def _read(folder: Path) -> dict[str, Any]:
    path = folder / "city.toml"
    try:
        return parse_settings(path)
    except (FileNotFoundError, NotADirectoryError):
        raise UserError(f"{folder} is not a city folder: it has no city.toml") from None


def parse_settings(path: Path) -> dict[str, Any]:
    """Raises `UserError` for what is not TOML, or would exhaust the stack or the memory."""
    if path.stat().st_size > MOST_BYTES:
        raise UserError(f"{path} is over {MOST_BYTES // 10**6} MB")
    too_deep = UserError(f"{path} is nested over {MOST_DEPTH} levels deep")
    try:
        text = path.read_text(encoding="utf-8-sig")
        # The parser's memory grows with the square of a dotted key's length.
        if any(line.count(".") > MOST_DOTS for line in text.split("\n")):
            raise too_deep
        settings = tomllib.loads(text)
    except ValueError as error:
        raise UserError(f"{path}: {error}") from None
    except RecursionError:
        raise too_deep from None
    if _is_deeper(settings, MOST_DEPTH):
        raise too_deep
    return settings


def _is_deeper(node: object, levels: int) -> bool:
    if not isinstance(node, dict | list):
        return False
    children = node.values() if isinstance(node, dict) else node
    return not levels or any(_is_deeper(child, levels - 1) for child in children)


def _validated(model: type[Model], settings: object, place: str) -> Model:
    try:
        return model.model_validate(settings)
    except ValidationError as error:
        raise UserError(f"{place}: {explain(error)}") from None
