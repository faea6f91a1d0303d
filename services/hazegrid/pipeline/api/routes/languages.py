"""The route that gives the pages' texts in a visitor's language."""

from typing import Annotated

from fastapi import APIRouter, Header, Response
from pydantic import BaseModel, Field

from hazegrid.i18n.catalogue import Catalogue
from hazegrid.i18n.tags import locale_of
from hazegrid.i18n.translator import Translator, languages
from hazegrid.pipeline.api import params
from hazegrid.pipeline.api.maps import MapReader

MAX_PREFERRED = 20  # languages, of those in `Accept-Language`


class Language(BaseModel):
    language: str = Field(description="A tag such as `pl`.")
    name: str = Field(description="The language's name for itself.")


class Messages(BaseModel):
    """The translations of the pages' texts into one language."""

    language: str
    direction: str = Field(description="`ltr` or `rtl`.")
    model_made: bool = Field(description="A language model made some or all of the translations.")
    languages: list[Language] = Field(description="All that the region can be shown in.")
    messages: Catalogue = Field(
        description="By the English text. A counted text has a form for each plural category."
    )


def language_routes(maps: MapReader) -> APIRouter:
    router = APIRouter(prefix="/v1", responses=params.ERRORS)

    @router.get("/messages")
    def get_messages(
        response: Response,
        region: params.RegionName = None,
        language: params.Language = None,
        accept_language: Annotated[str, Header()] = "",
    ) -> Messages:
        """Returns the pages' texts in the first language that there is a catalogue for.

        It tries `language`, then those in `Accept-Language`, and then the region's own. If the
        region is unknown or not given, the first region is used, as on the pages.
        """
        response.headers["Vary"] = "Accept-Language"
        found = maps.region_or_first(region)
        own = maps.catalogues(found) if found else {}
        preferred = [language, *_by_preference(accept_language), found.language if found else None]
        translator = Translator.chosen(preferred, own)
        return Messages(
            language=translator.language,
            direction=translator.locale.text_direction,
            model_made=translator.is_model_made,
            languages=[
                Language(language=each, name=locale_of(each).display_name or each)
                for each in languages(own)
            ],
            messages=translator.messages,
        )

    return router


def _by_preference(header: str) -> list[str]:
    """Returns the languages of an `Accept-Language` header, which browsers send in that order."""
    return [each.partition(";")[0].strip() for each in header.split(",")[:MAX_PREFERRED]]
