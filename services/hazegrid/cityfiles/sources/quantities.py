"""What a table's values are of, when their headings name only stations, or just say `value`."""

import re
import unicodedata
from dataclasses import replace
from itertools import islice

from hazegrid.cityfiles.sources.headers import Header, NoHeader
from hazegrid.cityfiles.tables.headings import Heading, folded, match_headings
from hazegrid.cityfiles.tables.pages import RowSource
from hazegrid.domain.errors import UserError
from hazegrid.domain.records import POLLUTANTS

QUANTITY = re.compile(
    r"(?i)(?<![a-z])(pm[ _]?(?:2[.,_]?5|10|1)|no[2x]|so2|o3|ozone|co2?|aqi"
    r"|temp(?:erature)?|humidity|rh|pressure|wind|rain)(?![a-z\d])|温度|湿度"
)
SAMPLED_ROWS = 50


def with_quantity(page: RowSource, header: Header) -> Header:
    """They are PM2.5 only if nothing on the page speaks of something else."""
    if not header.has_unnamed_values:
        return header
    if heading := _column_of_pollutants(page, header):
        return replace(header, headings=header.headings | {"parameter": [heading]})
    if len(named := _named_in(page.label)) == 1:
        if not (found := match_headings(named, POLLUTANTS, {})):
            raise NoHeader(f"{page.name} holds {named[0]}, which is no concentration")
        declared = header.declared.model_copy(update={"pollutant": min(found)})
        return replace(header, declared=declared)
    others = [name for name in _named_in(f"{page.name} {header.title}") if folded(name) != "pm25"]
    if others and not header.declared.pollutant:
        raise UserError(f"{page.name} may hold {others[0]}, not PM2.5: declare its pollutant")
    return header


def _named_in(text: str) -> list[str]:
    return [match[0] for match in QUANTITY.finditer(unicodedata.normalize("NFKC", text))]


def _column_of_pollutants(page: RowSource, header: Header) -> Heading | None:
    """Publishers head it `type`, `Component`, `Schadstoff` and so on."""
    rows = [cells for _, cells in islice(page.rows_under(header.top), SAMPLED_ROWS)]
    for heading in header.spare:
        cells = [row[heading.position] for row in rows if heading.position < len(row)]
        if {*match_headings(cells, POLLUTANTS, {})} - {"co"}:  # which is also Colorado
            return heading
    return None
