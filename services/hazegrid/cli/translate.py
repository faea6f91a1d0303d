"""The command `hazegrid translate`.

Run as `python -m hazegrid.cli.translate`, it updates the built-in catalogues instead.
"""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter

from hazegrid.cli.files import replacing
from hazegrid.runtime.console import echo


def translate(
    city: Annotated[Path, Argument(metavar="CITY", help="A city folder.")],
    language: Annotated[str, Argument(help="A language's code, such as uk or pt-BR.")],
) -> None:
    """Start or update a city's own translation of the pages, advice and notices."""
    from hazegrid.cityfiles.catalogues import catalogue_files, read_catalogues
    from hazegrid.cityfiles.city_file import read_region
    from hazegrid.i18n import SOURCE_LANGUAGE
    from hazegrid.i18n.catalogue import read_catalogue
    from hazegrid.i18n.tags import language_tag
    from hazegrid.tools import catalogues

    try:
        language = language_tag(language)
    except ValueError as error:
        raise BadParameter(str(error)) from None
    region, path = read_region(city), catalogue_files(city).get(language, city / f"{language}.po")
    # A faulty file is named, and not overwritten. The city's own language may be the new one.
    read_catalogues(city, region.model_copy(update={"language": SOURCE_LANGUAGE}))
    catalogue = catalogues.updated(path, language, catalogues.source_texts(region.scale_details()))
    catalogues.add_suggestions(catalogue)
    with replacing(path) as draft:
        draft.write_bytes(po := catalogues.po_file(catalogue, keep_unused=True))
    left = len(catalogue) - len(read_catalogue(po, language))
    echo(f"{path} has {len(catalogue)} texts, of which {left} are still to translate or review.")


def update_built_in() -> None:
    from hazegrid.i18n.catalogue import BUILT_IN
    from hazegrid.tools import catalogues

    texts = catalogues.source_texts()
    for path in BUILT_IN.glob("*.po"):
        catalogue = catalogues.updated(path, path.stem, texts)
        path.write_bytes(catalogues.po_file(catalogue, keep_unused=False))


if __name__ == "__main__":
    update_built_in()
