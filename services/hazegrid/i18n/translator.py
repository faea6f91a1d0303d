"""Chooses a language, and translates texts into it."""

from collections import ChainMap
from collections.abc import Iterable, Mapping
from datetime import datetime, tzinfo

from babel.dates import format_skeleton, format_time
from babel.numbers import format_decimal

from hazegrid.i18n import SOURCE_LANGUAGE
from hazegrid.i18n.catalogue import (
    PLACEHOLDER,
    Catalogue,
    built_in,
    built_in_languages,
    key_of,
)
from hazegrid.i18n.tags import by_fit, locale_of

Catalogues = Mapping[str, Catalogue]  # a city's own, by language


class Translator:
    """Translates into one language. A text with no translation stays as it is.

    A text comes from the city's `own` catalogues for the language, the best fit first, then from
    the built-in one, and then from the city's English.

    >>> polish = Translator("pl", {"pl": {"{count} hour": {"few": "{count} godziny"}}})
    >>> polish.tn("{count} hour", "{count} hours", 22)
    '22 godziny'
    >>> polish.t("Past {value}", value=35.4)
    'Past 35,4'
    """

    def __init__(self, language: str = SOURCE_LANGUAGE, own: Catalogues | None = None) -> None:
        self.language, self.locale, own = language, locale_of(language), own or {}
        checked = dict(ChainMap(*(own[each] for each in by_fit(language, own))))
        model_made = built_in(self.locale.language)
        # English plural forms would not fit another language's categories.
        english = {k: v for k, v in own.get(SOURCE_LANGUAGE, {}).items() if isinstance(v, str)}
        self.messages: Catalogue = english | model_made | checked
        self.is_model_made = bool(model_made.keys() - checked.keys())  # in whole or in part

    @classmethod
    def chosen(cls, preferred: Iterable[str | None], own: Catalogues) -> "Translator":
        """Returns a translator for the first preferred language that has a catalogue.

        `pt-BR` matches `pt` too. If none has a catalogue, the texts stay English.
        """
        offered = languages(own)
        fits = (fit for each in preferred if each for fit in by_fit(each, offered))
        return cls(next(fits, SOURCE_LANGUAGE), own)

    def t(self, text: str, /, **values: str | float) -> str:
        """Translates a text, and fills in its placeholders."""
        return self._filled(self.in_context(None, text), values)

    def tn(self, one: str, other: str, count: int, /, **values: str | float) -> str:
        """Translates a text whose form depends on `count`, which fills in `{count}`."""
        forms, english = self.messages.get(one), one if count == 1 else other
        text = forms.get(self.locale.plural_form(count)) if isinstance(forms, dict) else None
        return self._filled(text or english, values | {"count": count})

    def in_context(self, context: str | None, text: str) -> str:
        """Translates a text, such as "Good", whose translation depends on where it stands."""
        found = self.messages.get(key_of(text, context))
        return found if isinstance(found, str) else text

    def moment(self, time: datetime, zone: tzinfo) -> str:
        """Formats a time on a zone's clocks, such as "Mon 4 Jan, 08:00"."""
        locale = "en_GB" if self.language == SOURCE_LANGUAGE else self.locale  # as on the pages
        day = format_skeleton("MMMEd", time, zone, locale=locale)
        return f"{day}, {format_time(time, 'HH:mm', zone, locale)}"

    def _filled(self, text: str, values: Mapping[str, str | float]) -> str:
        shown = {
            name: value if isinstance(value, str) else format_decimal(value, locale=self.locale)
            for name, value in values.items()
        }
        return PLACEHOLDER.sub(lambda found: shown.get(found[1], found[0]), text)


def languages(own: Catalogues) -> list[str]:
    """Lists the languages that a city with these catalogues can be shown in."""
    return [*dict.fromkeys([*built_in_languages(), *own])]
