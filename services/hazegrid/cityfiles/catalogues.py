"""Reads a city folder's own translations, from files such as `uk.po`."""

from pathlib import Path

from hazegrid.domain.errors import UserError
from hazegrid.domain.region import Region
from hazegrid.i18n.catalogue import Catalogue, read_catalogue
from hazegrid.i18n.tags import by_fit, language_tag
from hazegrid.i18n.translator import languages

MAX_LANGUAGES = 50
MAX_BYTES = 2_000_000  # a whole catalogue takes under a tenth of this


def catalogue_files(folder: Path) -> dict[str, Path]:
    """Returns the folder's PO files, by language. Raises `UserError`."""
    paths = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() == ".po")
    if len(paths) > MAX_LANGUAGES:
        raise UserError(f"{folder} has over {MAX_LANGUAGES} PO files")
    files: dict[str, Path] = {}
    for path in paths:
        try:
            language = language_tag(path.stem)
        except ValueError as error:
            raise UserError(f"{path}: {error}") from None
        if (other := files.setdefault(language, path)) != path:
            raise UserError(f"{folder} has both {other.name} and {path.name}")
    return files


def read_catalogues(folder: Path, region: Region) -> dict[str, Catalogue]:
    """Returns the folder's catalogues, by language.

    Raises `UserError` if one is faulty, or if there is none for the city's language.
    """
    catalogues = {tag: _read(path, tag) for tag, path in catalogue_files(folder).items()}
    if not by_fit(region.language, offered := languages(catalogues)):
        raise UserError(
            f"{folder / 'city.toml'}: language is {region.language}, but there are catalogues only "
            f"for {', '.join(offered)}; `hazegrid translate` starts a new one"
        )
    return catalogues


def _read(path: Path, language: str) -> Catalogue:
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over {MAX_BYTES // 10**6} MB")
    try:
        return read_catalogue(path.read_bytes(), language)
    except UnicodeDecodeError:
        raise UserError(f"{path} is not in UTF-8; save it so") from None
    except ValueError as error:
        raise UserError(f"{path}: {error}") from None
