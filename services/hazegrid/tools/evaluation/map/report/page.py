"""Puts the report together: the answer first, and then the detail."""

from collections.abc import Iterator
from importlib.resources import files

from hazegrid.tools.evaluation.map.guesses import HAZEGRID
from hazegrid.tools.evaluation.map.report import answer, sections
from hazegrid.tools.evaluation.map.report.markup import Html, number, span_of, tag
from hazegrid.tools.evaluation.map.report.method import method
from hazegrid.tools.evaluation.map.results import Evaluation

SECTIONS = {
    "methods": ("Against other methods", sections.methods),
    "levels": ("Levels", sections.levels),
    "intervals": ("Intervals and distance", sections.intervals),
    "episodes": ("Episodes", sections.episodes),
    "parts": ("What each part earns", sections.parts),
    "photos": ("Photos", sections.photos),
    "ten-fold": ("The paper's ten folds (optimistic)", sections.ten_fold),
    "method": ("How it was measured", method),
}
HEADLINES = (
    ("mae", ".1f", "µg/m³ of error, on average"),
    ("recall", ".0%", "of hours at the right level"),
    ("inside", ".0%", "inside the 90% interval"),
)
META = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">"
)


def page(found: Evaluation) -> str:
    title = f"How good is the map of {found.city.title()}?" + " (simulated)" * found.simulated
    style = Html(files(__package__).joinpath("report.css").read_text(encoding="utf-8"))
    links = (tag("a", heading, href=f"#{name}") for name, (heading, _) in SECTIONS.items())
    detail = (
        tag("section", tag("h2", heading), *content(found), id=name)
        for name, (heading, content) in SECTIONS.items()
    )
    head = tag("head", META, tag("title", title), tag("style", style))
    main = tag(
        "main", tag("header", tag("h1", title), *_opening(found)), tag("nav", *links), *detail
    )
    return f"<!doctype html>\n{tag('html', head, tag('body', main), lang='en')}\n"


def _opening(found: Evaluation) -> Iterator[Html]:
    scored, protocol = found.held_out, found.protocol
    stations = len({station for fold in protocol.folds for station in fold} - {*protocol.unsound})
    first, last = min(found.by_day), max(found.by_day)
    yield tag(
        "p",
        f"Hazegrid, scored on {scored.rows:,} hourly PM2.5 readings at {stations} "
        f"station{'s' * (stations > 1)}, from {first} to {last}",
        class_="quiet",
    )
    yield from (tag("p", each, class_="notice") for each in answer.cautions(found))
    yield tag("p", answer.headline(found).replace(" µg", "\N{NO-BREAK SPACE}µg"), class_="lead")
    ours = scored.methods[HAZEGRID].overall
    cards = (
        tag(
            "p",
            tag("strong", number(ours[name].value, style)),
            meaning,
            tag("small", span_of(ours[name], style)),
        )
        for name, style, meaning in HEADLINES
    )
    yield tag("div", *cards, class_="cards")
    yield tag("ul", *(tag("li", each) for each in answer.findings(found)))
