"""Builds the report's HTML. Every plain string is escaped, so data can never become markup."""

import tomllib
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files

from hazegrid.tools.evaluation.map.results import Statistic

TEXT = tomllib.loads(files(__package__).joinpath("text.toml").read_text(encoding="utf-8"))


class Html(str):
    """A string of markup that is already escaped."""


def joined(children: Iterable[str]) -> Html:
    return Html("".join(each if isinstance(each, Html) else escape(each) for each in children))


def tag(name: str, /, *children: str, **attributes: str) -> Html:
    """Returns an HTML element, with its attributes and any plain-text children escaped.

    Write `class_` for `class`. An attribute with an empty value is left out.
    """
    written = "".join(f' {k.rstrip("_")}="{escape(v)}"' for k, v in attributes.items() if v)
    return Html(f"<{name}{written}>" + ("" if name == "img" else f"{joined(children)}</{name}>"))


def text(key: str, /, **values: object) -> str:
    """Returns the entry `section.name` of `text.toml` on one line, with its fields filled in."""
    section, name = key.split(".")
    return " ".join(TEXT[section][name].split()).format(**values)


def paragraph(key: str, /, **values: object) -> Html:
    return tag("p", text(key, **values))


def collapsed(summary: str, *content: Html) -> Html:
    """Returns content that stays hidden until the reader opens its summary."""
    return tag("details", tag("summary", summary), *content)


def table(
    caption: str, head: Sequence[str], rows: Iterable[Sequence[str]], marked: str = ""
) -> Html:
    """Returns an HTML table with a caption.

    The first cell of each row is its name, and the row named `marked` is highlighted.
    """
    heads = tag("tr", *(tag("th", each, scope="col") for each in head))
    body = (
        tag(
            "tr",
            tag("th", name, scope="row"),
            *(tag("td", cell) for cell in cells),
            class_="ours" * (name == marked),
        )
        for name, *cells in rows
    )
    whole = tag("table", tag("thead", heads), tag("tbody", *body))
    return tag("figure", tag("figcaption", caption), tag("div", whole, class_="wide", tabindex="0"))


def shaded(label: str, strength: float) -> Html:
    """Returns text on a background that is blue above 0 and orange below, and strongest at ±1."""
    colour = f"{'20 89 156' if strength >= 0 else '214 110 20'} / {0.5 * abs(strength):.2f}"
    return tag("span", label, class_="shaded", style=f"background: rgb({colour})")


def number(value: float, style: str) -> str:
    """Formats a number with a true minus sign, and with no sign if it rounds to zero."""
    digits = format(value, style)
    return digits.lstrip("+-") if not digits.strip("+-0.%") else digits.replace("-", "−")


def span_of(figure: Statistic, style: str) -> str:
    """Formats a confidence interval as "low to high", or returns "" if there is none."""
    if figure.low is None or figure.high is None:
        return ""
    return f"{number(figure.low, style)} to {number(figure.high, style)}"


def cell(figure: Statistic | None, style: str = ".3f") -> str:
    """Formats a value with its confidence interval below it, or a dash if there is no value."""
    if not figure:
        return "–"
    return joined([number(figure.value, style), tag("small", span_of(figure, style))])
