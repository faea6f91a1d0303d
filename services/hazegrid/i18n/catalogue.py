"""Reads one language's translations from a gettext PO file."""

import gettext
import io
import re
from functools import cache
from pathlib import Path

from babel.messages.catalog import Catalog
from babel.messages.pofile import PoFileError, read_po

from hazegrid.i18n import SOURCE_LANGUAGE
from hazegrid.i18n.tags import locale_of

BUILT_IN = Path(__file__).with_name("catalogues")
PLACEHOLDER = re.compile(r"\{(\w+)\}")
PO_LINE = re.compile(r'(#.*|(msg\w+(\[\d+\])?\s*)?"([^"\\]|\\.)*")?')
CONTEXT_SEPARATOR = "\x04"  # as in gettext
COUNTS = range(200)  # enough to meet each plural category of every language

# A text, or for a counted text, its form in each of Unicode's plural categories, such as "few".
Translation = str | dict[str, str]
Catalogue = dict[str, Translation]  # by the English text, or by its singular form


def key_of(text: str, context: str | None) -> str:
    return f"{context}{CONTEXT_SEPARATOR}{text}" if context else text


def parse_po(po: bytes, language: str) -> Catalog:
    """Parses a PO file in UTF-8, whatever its header says. Raises `ValueError`."""
    # Babel refuses the notes on obsolete entries, and drops a letter where a quote is missing.
    lines = [re.sub(r"^#~\|.*", "", line.strip()) for line in po.decode("utf-8-sig").split("\n")]
    for number, line in enumerate(lines, 1):
        if not PO_LINE.fullmatch(line):
            raise ValueError(f"it is not a PO file: check the quotes on line {number}")
    try:
        parsed = read_po(io.StringIO("\n".join(lines)), locale_of(language), abort_invalid=True)
    except PoFileError as error:
        raise ValueError(f"it is not a PO file: {error}") from None
    parsed.charset = "utf-8"
    return parsed


def read_catalogue(po: bytes, language: str) -> Catalogue:
    """Returns a PO file's finished translations. Those that are empty or fuzzy are left out.

    Raises `ValueError` for a malformed file, or if a translation's placeholders are wrong.
    """
    locale, parsed = locale_of(language), parse_po(po, language)
    try:
        form_of = gettext.c2py(parsed.plural_expr)
        forms = {locale.plural_form(count): form_of(count) for count in COUNTS}
    except (ValueError, ArithmeticError) as error:
        raise ValueError(f"its Plural-Forms cannot be used: {error}") from None
    catalogue: Catalogue = {}
    for message in parsed:
        sources, texts = _forms(message.id), _forms(message.string)
        if not (message.id and all(map(str.strip, texts))) or message.fuzzy:
            continue
        for text in texts:
            _check_placeholders(sources[-1], text, may_omit={"count"} if sources[1:] else set())
        by_category = {name: texts[min(form, len(texts) - 1)] for name, form in forms.items()}
        catalogue[key_of(sources[0], message.context)] = by_category if sources[1:] else texts[0]
    return catalogue


def _forms(text: str | tuple[str, ...] | list[str] | None) -> list[str]:
    return [*text] if isinstance(text, tuple | list) else [text or ""]


def _check_placeholders(source: str, text: str, may_omit: set[str]) -> None:
    wanted, found = ({*PLACEHOLDER.findall(each)} for each in (source, text))
    if unknown := found - wanted:
        raise ValueError(f"the translation of {source!r} has an unknown {{{min(unknown)}}}")
    if missing := wanted - found - may_omit:
        raise ValueError(f"the translation of {source!r} lacks {{{min(missing)}}}")


@cache
def built_in_languages() -> tuple[str, ...]:
    return SOURCE_LANGUAGE, *sorted(path.stem for path in BUILT_IN.glob("*.po"))


@cache
def built_in(language: str) -> Catalogue:
    """Returns Hazegrid's own translations, which a language model made."""
    path = BUILT_IN / f"{language}.po"
    return read_catalogue(path.read_bytes(), language) if path.exists() else {}
