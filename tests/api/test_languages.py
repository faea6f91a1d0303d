"""Catalogues and a city's own scale, from its folder to the API."""

import re

import pytest
from babel.messages.pofile import read_po

from hazegrid.cityfiles.catalogues import read_catalogues
from hazegrid.cli.translate import translate
from hazegrid.domain.errors import UserError
from hazegrid.i18n.catalogue import BUILT_IN, built_in, built_in_languages, key_of
from hazegrid.i18n.translator import Translator
from hazegrid.storage.catalogues import save_catalogues
from hazegrid.tools.catalogues import source_texts
from tests.api.maps import hour_map
from tests.support.cities import BETWEEN, STATIONS, town, write_city

HOURS = 'msgid "{count} day"\nmsgid_plural "{count} days"\n'
UKRAINIAN = f"""
msgid "Go outside as usual."
msgstr "Гуляйте, як завжди."

#, fuzzy
msgid "Map"
msgstr "Мапа?"

{HOURS}msgstr[0] "день"
msgstr[1] "{{count}} дні"
msgstr[2] "{{count}} днів"
"""


@pytest.fixture
def folder(tmp_path):
    return write_city(tmp_path / "town", town(), STATIONS, [])


@pytest.fixture(scope="module")
def texts():
    return {
        key_of(each.id[0] if each.pluralizable else each.id, each.context)
        for each in source_texts()
        if each.id
    }


@pytest.mark.parametrize("language", ["zh", "hi", "es", "pl"])
def test_each_built_in_catalogue_has_every_text_and_says_who_made_it(language, texts):
    assert len(texts) > 400
    assert built_in(language).keys() == texts
    assert "A language model made" in (BUILT_IN / f"{language}.po").read_text("utf-8")[:200]


def test_the_language_is_the_asked_one_or_the_browsers_or_the_citys(site_of, folder):
    (folder / "uk.po").write_text(UKRAINIAN, "utf-8-sig", newline="\r\n")
    site = site_of(region := town(language="PL"))
    save_catalogues(site.store, region.name, read_catalogues(folder, region))
    site.publish(hour_map(region, 0, 20))
    http = site.replica()

    def chosen(browser="", **query):
        return http.get("/v1/messages", params=query, headers={"Accept-Language": browser}).json()

    assert chosen()["language"] == chosen("de-DE,fr;q=0.8,*;q=0.1")["language"] == "pl"
    assert chosen("de, zh-Hans-CN;q=0.9, en;q=0.8")["language"] == "zh"
    assert chosen("en-US,en;q=0.9")["messages"] == {}
    assert chosen("en", language="es_MX")["language"] == "es"
    assert chosen("hi", language="../pl")["language"] == "hi"
    own = chosen("uk-UA")
    assert [each["language"] for each in own["languages"]] == [*built_in_languages(), "uk"]
    assert (own["model_made"], chosen("pl")["model_made"]) == (False, True)
    assert own["messages"] == {
        "Go outside as usual.": "Гуляйте, як завжди.",
        "{count} day": {"one": "день", "few": "{count} дні", "many": "{count} днів"},
    }

    def advice(**query):
        answer = http.get("/v1/estimate", params=BETWEEN | query, headers={"Accept-Language": "pl"})
        return answer.json()["level_name"], answer.json()["advice"]["everyone"]

    assert advice() == ("Excellent", "Go outside as usual.")  # as programs have always had it
    assert advice(language="uk") == ("Excellent", "Гуляйте, як завжди.")
    assert advice(language="zh")[0] == "优"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("ukrainian.po", UKRAINIAN, "'ukrainian' is not a language's code"),
        ("sr@latin.po", "", "such as pl, pt-BR or sr-Latn"),
        ("uk.po", 'msgid "Map"\nmsgstr "Мапа', "check the quotes on line 2"),
        ("uk.po", UKRAINIAN.encode("cp1251"), "is not in UTF-8"),
        ("uk.po", '{"Map": "Мапа"}', "not a PO file"),
        ("uk.po", 'msgid "over {value}"\nmsgstr "понад"', "lacks {value}"),
        ("uk.po", 'msgid "over {value}"\nmsgstr "{value} {x}"', "has an unknown {x}"),
        ("uk.po", 'msgid ""\nmsgstr "Plural-Forms: nplurals=2; plural=n/0;\\n"', "Plural-Forms"),
    ],
)
def test_a_faulty_catalogue_is_refused_with_its_cause(folder, name, content, cause):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(UserError, match=f"{name}.*{re.escape(cause)}"):
        read_catalogues(folder, town())


def test_a_city_starts_a_translation_and_keeps_its_work(folder, texts):
    with pytest.raises(UserError, match="`hazegrid translate` starts a new one"):
        read_catalogues(folder, town(language="uk"))
    (folder / "uk.po").write_text(UKRAINIAN, "utf-8")
    before = read_catalogues(folder, town(language="uk"))
    translate(folder, "UK")
    translate(folder, "pl")
    assert read_catalogues(folder, town()) == before | {"pl": {}}
    with (folder / "pl.po").open("rb") as file:
        suggested = [each for each in read_po(file) if each.id]
    assert len(suggested) == len(texts)
    assert all(each.fuzzy and each.string for each in suggested)


def test_a_file_is_updated_under_the_name_and_in_the_form_that_its_editor_gave_it(folder):
    header = 'msgid ""\nmsgstr "Content-Type: text/plain; charset=CP1251\\n"\n'
    others = '\nmsgid "Now"\nmsgstr " "\n\n#~| msgid "Gone"\n#~ msgid "Went"\n#~ msgstr "Пішов"\n'
    (folder / "uk_UA.PO").write_text(header + UKRAINIAN + others, "utf-8")
    before = read_catalogues(folder, town(language="uk"))
    translate(folder, "uk-UA")
    assert read_catalogues(folder, town()) == before
    assert before["uk-UA"].keys() == {"Go outside as usual.", "{count} day"}
    assert "python-format" not in (folder / "uk_UA.PO").read_text("utf-8")


def test_a_reader_gets_the_nearest_catalogue_and_the_citys_own_words_first():
    own = {tag: {"Map": tag} for tag in ("zh-TW", "zh-CN", "sr-Latn", "sr", "pt-BR", "es")}
    own |= {"en": {"Map": "Chart", "Now": "At present"}, "es-MX": {}, "uk": {}}
    wanted = {"zh-Hant": "zh-TW", "zh-hk": "zh-TW", "zh-CN": "zh-CN", "sr-Latn-RS": "sr-Latn"}
    wanted |= {"sr-RS": "sr", "pt": "pt-BR", "es-MX": "es", "uk": "Chart", "pl": "Mapa"}
    assert {tag: Translator.chosen([tag], own).t("Map") for tag in wanted} == wanted
    assert Translator.chosen(["es"], own).t("Now") == "Ahora"
