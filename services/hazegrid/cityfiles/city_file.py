"""Reads `city.toml`, which holds a region's settings and its feeds, sources and cameras."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ValidationError

from hazegrid.domain.errors import UserError, explain
from hazegrid.domain.own_scale import OwnScale
from hazegrid.domain.region import Region, slug
from hazegrid.domain.scales import SCALES

SECTIONS = ("feeds", "sources", "cameras")
MAX_BYTES = 1_000_000
MAX_DEPTH = 20  # real settings are nested four deep at most
MAX_DOTS = 2000  # dots in one line; generous, since one line may list every alert

Model = TypeVar("Model", bound=BaseModel)


FileName = Annotated[str, AfterValidator(lambda name: name.replace("\\", "/"))]


class GeometryFiles(BaseModel):
    """The settings that name GeoJSON files, relative to the city folder."""

    boundary: FileName | None = None
    districts: FileName | None = None
    district_name_property: str = "name"


def read_geometry_files(folder: Path) -> GeometryFiles:
    return _validated(GeometryFiles, _read(folder), f"{folder / 'city.toml'}")


def read_region(folder: Path) -> Region:
    return region_of(_read(folder), folder)


def region_of(settings: dict[str, Any], folder: Path) -> Region:
    """Builds a region from parsed settings. The path of a boundary is relative to `folder`."""
    location = f"{folder / 'city.toml'}"
    files = _validated(GeometryFiles, settings, location)
    others = (*SECTIONS, *GeometryFiles.model_fields)
    settings = {key: value for key, value in settings.items() if key not in others}
    if isinstance(scale := settings.get("scale"), dict):
        own = _validated(OwnScale, scale, f"{location}: scale")
        settings |= {"scale": own.name, "own_scale": own}
    elif isinstance(scale, str) and slug(scale) not in SCALES:
        raise UserError(
            f"{location}: scale should be one of {', '.join(SCALES)}, or a [scale] table that "
            "defines the city's own"
        )
    if files.boundary is None:
        return _validated(Region, settings, location)
    from hazegrid.cityfiles.boundary import Boundary

    boundary = Boundary(folder / files.boundary)
    settings.setdefault("bbox", boundary.box)
    cells = _validated(Region, settings | {"alerts": ()}, location).cells
    return _validated(Region, settings | {"mapped_runs": boundary.runs(cells)}, location)


def read_section(folder: Path, section: str, model: type[Model]) -> Model:
    """Returns one section of `city.toml`, validated as `model`.

    A missing section counts as empty.
    """
    return _validated(model, _read(folder).get(section, {}), f"{folder / 'city.toml'}: {section}")


def read_sections(folder: Path) -> dict[str, Any]:
    """Returns the settings that say where records come from, and how to read them."""
    return {name: value for name, value in _read(folder).items() if name in SECTIONS}


def has_section(folder: Path, section: str) -> bool:
    return (folder / "city.toml").exists() and section in _read(folder)


def _read(folder: Path) -> dict[str, Any]:
    path = folder / "city.toml"
    try:
        return parse_settings(path)
    except (FileNotFoundError, NotADirectoryError):
        raise UserError(f"{folder} is not a city folder: it has no city.toml") from None


def parse_settings(path: Path) -> dict[str, Any]:
    """Parses a TOML file.

    Raises `UserError` if the file is not TOML, or is so large or so deeply nested that parsing it
    could exhaust the stack or the memory.
    """
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over {MAX_BYTES // 10**6} MB")
    too_deep = UserError(f"{path} is nested over {MAX_DEPTH} levels deep")
    try:
        text = path.read_text(encoding="utf-8-sig")
        # The parser's memory grows with the square of a dotted key's length.
        if any(line.count(".") > MAX_DOTS for line in text.split("\n")):
            raise too_deep
        settings = tomllib.loads(text)
    except ValueError as error:
        raise UserError(f"{path}: {error}") from None
    except RecursionError:
        raise too_deep from None
    if _is_deeper(settings, MAX_DEPTH):
        raise too_deep
    return settings


def _is_deeper(node: object, levels: int) -> bool:
    if not isinstance(node, dict | list):
        return False
    children = node.values() if isinstance(node, dict) else node
    return not levels or any(_is_deeper(child, levels - 1) for child in children)


def _validated(model: type[Model], settings: object, location: str) -> Model:
    try:
        return model.model_validate(settings)
    except ValidationError as error:
        raise UserError(f"{location}: {explain(error)}") from None
