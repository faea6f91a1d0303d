"""Language tags, such as `pt-BR`, and the choice of the one that best fits a reader."""

import re
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from babel import Locale, UnknownLocaleError
from babel.core import get_global, parse_locale

TAG = re.compile(r"([a-z]{2,3})(?:-([a-z]{4}))?(?:-([a-z]{2}|[0-9]{3}))?(?=-|$)", re.I | re.A)


class Subtags(NamedTuple):
    language: str
    script: str | None
    territory: str | None


def _subtags(tag: str) -> Subtags | None:
    """Returns the parts with which a tag begins, in their standard case."""
    if not (found := TAG.match(tag.strip().replace("_", "-"))):
        return None
    language, script, territory = found.groups()
    return Subtags(language.lower(), script and script.title(), territory and territory.upper())


def language_tag(text: str) -> str:
    """Returns a known language's tag, as BCP 47 spells it. Raises `ValueError`.

    >>> language_tag("PT_br"), language_tag("sr_latn")
    ('pt-BR', 'sr-Latn')
    """
    tag = "-".join(filter(None, _subtags(text) or ()))
    if tag and len(tag) == len(text.strip()):
        with suppress(UnknownLocaleError, ValueError):
            locale_of(tag)
            return tag
    raise ValueError(f"{text!r} is not a language's code, such as pl, pt-BR or sr-Latn")


@lru_cache(maxsize=256)
def locale_of(tag: str) -> Locale:
    return Locale.parse(tag, sep="-")


def _script(tag: Subtags) -> str | None:
    """Returns the script that a tag names or implies, such as `Hant` for `zh-TW`."""
    likely = get_global("likely_subtags")
    full = likely.get(f"{tag.language}_{tag.territory}") or likely.get(tag.language)
    return tag.script or (parse_locale(full)[2] if full else None)


def by_fit(wanted: str, offered: Collection[str]) -> list[str]:
    """Returns the offered tags of the wanted one's language, with the best fit first.

    >>> by_fit("zh-HK", ["en", "zh", "zh-TW"]), by_fit("pt", ["pt-BR"])
    (['zh-TW', 'zh'], ['pt-BR'])
    """
    if not (reader := _subtags(wanted)):
        return []
    alike = {tag: own for tag in offered if (own := _subtags(tag)) and own[0] == reader.language}

    def misfit(tag: str) -> tuple[bool, bool, bool]:
        own = alike[tag]
        is_foreign = own.territory != reader.territory
        return _script(own) != _script(reader), is_foreign, bool(own.territory)

    return sorted(alike, key=misfit)
