"""Reads a city folder's own translations, from files such as `uk.po`."""

from pathlib import Path

from hazegrid.domain.errors import UserError
from hazegrid.domain.region import Region
from hazegrid.i18n.catalogue import Catalogue, language_tag, read_catalogue
from hazegrid.i18n.translator import Translator, languages

MAX_LANGUAGES = 50
MAX_BYTES = 2_000_000  # a whole catalogue takes under a tenth of this


def read_catalogues(folder: Path, region: Region) -> dict[str, Catalogue]:
    """Returns the folder's catalogues, by language.

    Raises `UserError` if one is faulty, or if there is none for the city's language.
    """
    paths = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() == ".po")
    if len(paths) > MAX_LANGUAGES:
        raise UserError(f"{folder} has over {MAX_LANGUAGES} PO files")
    catalogues: dict[str, Catalogue] = {}
    for path in paths:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is over {MAX_BYTES // 10**6} MB")
        try:
            if (language := language_tag(path.stem)) in catalogues:
                raise ValueError(f"the folder has another file for {language}")
            catalogues[language] = read_catalogue(path.read_bytes(), language)
        except UnicodeDecodeError:
            raise UserError(f"{path} is not in UTF-8; save it so") from None
        except ValueError as error:
            raise UserError(f"{path}: {error}") from None
    if not region.language.startswith(Translator.chosen([region.language], catalogues).language):
        raise UserError(
            f"{folder / 'city.toml'}: language is {region.language}, but there are catalogues only "
            f"for {', '.join(languages(catalogues))}; `hazegrid translate` starts a new one"
        )
    return catalogues
