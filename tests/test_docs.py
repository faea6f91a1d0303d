"""Checks the manual's links, and its lists of pages, commands, settings and topics."""

import re
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt
from typer.main import get_command

from hazegrid.cli.main import app
from hazegrid.http.settings import WebsiteSettings
from hazegrid.messages.topics import markdown_table

ROOT = Path(__file__).resolve().parents[1]
README, DOCS = ROOT / "README.md", ROOT / "docs"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def anchors(page):
    """Returns the anchors that GitHub generates for the page's headings."""
    found = tokens(page)
    titles = (found[n + 1].content for n, each in enumerate(found) if each.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    """Returns the page's links and images that point to files in the project."""
    parts = (part for token in tokens(page) for part in token.children or ())
    targets = filter(None, (part.attrGet("href") or part.attrGet("src") for part in parts))
    return [unquote(target) for target in targets if not urlsplit(target).scheme]


def broken_links(page):
    def leads_somewhere(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in anchors(target))

    return [link for link in links(page) if not leads_somewhere(link)]


def test_every_link_leads_to_a_file_and_a_heading():
    broken = {page.name: broken_links(page) for page in PAGES}
    assert {name: found for name, found in broken.items() if found} == {}


def test_a_broken_link_is_noticed(tmp_path):
    (page := tmp_path / "page.md").write_text(
        "# The `run` command's use\n\n[a](#the-run-commands-use) [b](page.md#gone) ![c](gone.png)\n"
        "\n```sh\n# gone\n[d](code.md)\n```\n"
    )
    assert broken_links(page) == ["page.md#gone", "gone.png"]


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in DOCS.glob("*.md")} - set(links(README)) == set()


def test_every_command_is_listed():
    listed = re.findall(r"`hazegrid (\w+)", (DOCS / "commands.md").read_text("utf-8"))
    assert set(listed) == set(get_command(app).commands)


def test_the_table_of_topics_is_current():
    assert f"\n\n{markdown_table()}\n\n" in (DOCS / "kafka.md").read_text("utf-8")


def test_every_alert_has_a_section_in_the_runbook():
    rules = (ROOT / "monitoring/prometheus/alerts.yml").read_text("utf-8")
    sections = set(re.findall(r"docs/runbook\.md#(\w+)", rules))
    assert sections
    assert sections <= anchors(DOCS / "runbook.md")


def test_every_setting_is_described():
    manual = " ".join(page.read_text("utf-8") for page in PAGES)
    settings = {f"HAZEGRID_{name.upper()}" for name in WebsiteSettings.model_fields}
    assert set(re.findall(r"HAZEGRID_\w+", manual)) == settings
