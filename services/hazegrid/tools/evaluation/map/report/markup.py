"""HTML in which every plain string stays text."""

from collections.abc import Iterable, Sequence
from html import escape

from hazegrid.tools.evaluation.map.results import Figure


class Html(str):
    """Already escaped."""


def joined(children: Iterable[str]) -> Html:
    return Html("".join(each if isinstance(each, Html) else escape(each) for each in children))


def tag(name: str, /, *children: str, **attributes: str) -> Html:
    """Write `class_` for `class`. An empty attribute is left out."""
    written = "".join(f' {k.rstrip("_")}="{escape(v)}"' for k, v in attributes.items() if v)
    return Html(f"<{name}{written}>" + ("" if name == "img" else f"{joined(children)}</{name}>"))


def table(
    caption: str, head: Sequence[str], rows: Iterable[Sequence[str]], marked: str = ""
) -> Html:
    """A row starts with its name. On a narrow screen the table scrolls, and the names stay."""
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


def shaded(text: str, strength: float) -> Html:
    """Blue above 0 and orange below, fullest at ±1."""
    colour = f"{'20 89 156' if strength >= 0 else '214 110 20'} / {0.5 * abs(strength):.2f}"
    return tag("span", text, class_="shaded", style=f"background: rgb({colour})")


def number(value: float, style: str) -> str:
    text = format(value, style)
    return text.lstrip("+-") if not text.strip("+-0.%") else text.replace("-", "−")


def span_of(figure: Figure, style: str) -> str:
    if figure.low is None or figure.high is None:
        return ""
    return f"{number(figure.low, style)} to {number(figure.high, style)}"


def cell(figure: Figure | None, style: str = ".3f") -> str:
    """The value, with its interval below."""
    if not figure:
        return "–"
    return joined([number(figure.value, style), tag("small", span_of(figure, style))])
