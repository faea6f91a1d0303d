"""Finds the texts that need translating, and writes PO files for translators to fill in."""

import io
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path

from babel.messages.catalog import Catalog
from babel.messages.extract import extract_from_file
from babel.messages.pofile import write_po

import hazegrid
from hazegrid.domain.scales import SCALES, Scale
from hazegrid.i18n.catalogue import BUILT_IN, parse_po
from hazegrid.i18n.tags import locale_of
from hazegrid.pipeline.api.pages import WEB

PACKAGE = Path(hazegrid.__file__).parent
CALLS = {"t": None, "translatable": None, "tn": (1, 2)}  # and which arguments are texts
COMMENT_TAG = "Translators:"
ATTRIBUTES = ("aria-label", "placeholder", "title", "alt")  # as in common/i18n.js
NAME = "Hazegrid"


def source_texts(own_scale: Scale | None = None) -> Catalog:
    """Returns every English text of the pages, the advice and the notices, with no translation."""
    texts = Catalog(project=NAME, fuzzy=False)
    for path in sorted([*PACKAGE.rglob("*.py"), *WEB.rglob("*.js"), *WEB.rglob("*.html")]):
        if "leaflet" not in path.parts:
            where = [(path.relative_to(PACKAGE).as_posix(), 0)]
            for text, comments in _texts_in(path):
                texts.add(text, locations=where, auto_comments=comments)
    for scale in filter(None, (*SCALES.values(), own_scale)):
        advice = (text for each in scale.advice for text in (each.everyone, each.sensitive))
        for text in (scale.title, scale.sensitive_groups, *advice):
            texts.add(text)
        for name in scale.levels:
            texts.add(name, context=scale.title)
    return texts


def _texts_in(path: Path) -> Iterator[tuple[str | tuple[str, ...], list[str]]]:
    """Yields each text of a file, with any comments for its translators."""
    source = path.read_text(encoding="utf-8")
    if path.suffix == ".html":
        (page := _PageTexts()).feed(source)
        yield from ((text, []) for text in page.texts if text != NAME)
    elif path.suffix == ".js" or "hazegrid.i18n" in source:
        found = extract_from_file(
            "javascript" if path.suffix == ".js" else "python",
            path,
            CALLS,
            [COMMENT_TAG],
            {"jsx": False, "parse_template_string": True},
            strip_comment_tags=True,
        )
        yield from ((text, comments) for _, text, comments, _ in found)


class _PageTexts(HTMLParser):
    """Collects the texts that common/i18n.js translates in a page's markup."""

    def __init__(self) -> None:
        super().__init__()
        self.texts: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        for name, value in attrs:
            if name in ATTRIBUTES and value:
                self.handle_data(value)

    def handle_data(self, data: str) -> None:
        if any(map(str.isalpha, data)):
            self.texts.append(" ".join(data.split()))


def updated(path: Path, language: str, texts: Catalog) -> Catalog:
    """Returns the PO file at `path`, if there is one, with exactly the given texts."""
    catalogue = Catalog(locale_of(language), project=NAME, fuzzy=False, header_comment="")
    if path.exists():
        catalogue = parse_po(path.read_bytes(), language)
    catalogue.update(texts, no_fuzzy_matching=True, update_creation_date=False)
    return catalogue


def add_suggestions(catalogue: Catalog) -> None:
    """Fills the gaps with the built-in translations, marked as needing review."""
    assert catalogue.locale
    if not (path := BUILT_IN / f"{catalogue.locale.language}.po").exists():
        return
    suggestions = parse_po(path.read_bytes(), path.stem)
    for message in catalogue:
        if not any(message.string or "") and (
            found := suggestions.get(message.id, message.context)
        ):
            message.string = found.string
            message.flags.add("fuzzy")


def po_file(catalogue: Catalog, keep_unused: bool) -> bytes:
    for message in catalogue:
        message.flags.discard("python-format")  # Babel takes "90% likely" for one
    write_po(
        file := io.BytesIO(), catalogue, 0, include_lineno=False, ignore_obsolete=not keep_unused
    )
    return file.getvalue().rstrip() + b"\n"
