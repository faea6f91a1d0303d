"""`hazegrid report` and `hazegrid sites`, which answer questions from stored maps and readings."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hazegrid.cli.files import replacing
from hazegrid.cli.options import StoredData, StoredRegion, check_writable, open_region
from hazegrid.domain.errors import UserError
from hazegrid.runtime.console import console, echo, printable

if TYPE_CHECKING:
    from hazegrid.domain.arrays import Array
    from hazegrid.domain.districts import District
    from hazegrid.domain.region import Region
    from hazegrid.storage.store import Store

Page = Annotated[Path, Option(metavar="FILE", dir_okay=False, help="The HTML file to write.")]
Districts = Annotated[
    Path | None, Option(metavar="FILE", help="GeoJSON polygons.", show_default="the city's own")
]
NameProperty = Annotated[str, Option(help="The property with districts' names.")]
Population = Annotated[
    str | None,
    Option(
        metavar="FILE|PROPERTY", help="A GeoTIFF of people per pixel, or a districts' property."
    ),
]
Limit = Annotated[float | None, Option(min=0, help="In µg/m³.", show_default="by the city's scale")]
LEAST_USEFUL_SHOWN = 5


def report(
    period: Annotated[str, Argument(help="Such as 2025-03, 2025 or 2024-10..2025-03.")],
    out: Page = Path("report.html"),
    data: StoredData = None,
    region: StoredRegion = None,
    districts: Districts = None,
    name_property: NameProperty = "name",
    population: Population = None,
    daily_limit: Limit = None,
    annual_limit: Limit = None,
) -> None:
    """Write the report of a month or a year, as one HTML file."""
    from hazegrid.domain.limits import WHO, limits_for
    from hazegrid.pipeline.api.credits import credits_of
    from hazegrid.storage.history import History
    from hazegrid.tools.analysis.readings import open_timeline, read_wind
    from hazegrid.tools.analysis.report.page import Report
    from hazegrid.tools.analysis.report.periods import Period
    from hazegrid.tools.analysis.report.summary import summarise

    months = Period.parse(period)
    _check_page(out)
    store, found = open_region(data, region)
    areas, people = _areas_and_people(store, found, districts, name_property, population)
    national = limits_for(found.scale, daily_limit, annual_limit)
    with console.status("Reporting"):
        sources = History(store, found.name), open_timeline(store, found), found
        now, before = summarise(*sources, months, areas, (WHO.daily, national.daily)), None
        with suppress(UserError):  # the report says that there is nothing to compare with
            earlier = summarise(*sources, months.before, areas)
            before = earlier if earlier.is_complete else None
        wind, credits = read_wind(sources[1], now.hours), credits_of(store, found.name)
        _write(out, Report(now, before, national, people, wind, credits).html())
    echo(f"{out} has the report of {months.title} for {found.name}.")


def sites(
    add: Annotated[int, Option(min=1, max=100, help="How many sensors to add.")] = 5,
    out: Page = Path("sites.html"),
    data: StoredData = None,
    region: StoredRegion = None,
    candidates: Annotated[
        Path | None, Option(metavar="FILE", help="A table of id, lat and lon to choose from.")
    ] = None,
    population: Population = None,
    districts: Districts = None,
    name_property: NameProperty = "name",
) -> None:
    """Say where new sensors would cut the map's error most, and which ones add least."""
    from hazegrid.cityfiles.points import read_positions
    from hazegrid.tools.analysis.readings import StationReadings, open_timeline
    from hazegrid.tools.analysis.sites import DAYS, advise
    from hazegrid.tools.analysis.sites_page import sites_page

    _check_page(out)
    store, found = open_region(data, region)
    _, people = _areas_and_people(store, found, districts, name_property, population)
    offered = read_positions(candidates, found) if candidates else None
    with console.status("Choosing"):
        timeline = open_timeline(store, found)
        stop = timeline.live.open_hour
        readings = StationReadings.read(timeline, range(stop - 24 * DAYS, stop))
        advice = advise(found, readings, add, people, offered)
        weighting = "at the candidates and the stations" if offered else "over the whole map"
        weighting = "where people live" if population else weighting
        _write(out, sites_page(found, advice, weighting))
    print(f"{'lat':>9} {'lon':>10} {'cut':>6}  site")
    for name, (lat, lon), cut in zip(advice.added, advice.added_degrees, advice.cuts, strict=True):
        print(f"{lat:9.5f} {lon:10.5f} {cut:6.1%}  {printable(name)}")
    print(f"Each cut is of the error {weighting}, and includes the sites above it.")
    if advice.present:
        print(f"These add least: {printable(', '.join(advice.present[:LEAST_USEFUL_SHOWN]))}")
    echo(f"{out} has the map.")


def _areas_and_people(
    store: "Store", region: "Region", path: Path | None, name_property: str, population: str | None
) -> tuple[list["District"], "Array | None"]:
    from hazegrid.cityfiles.districts import read_districts
    from hazegrid.storage.districts import find_districts
    from hazegrid.tools.analysis.population import population_note, read_population

    given = read_districts(path.read_bytes(), region.cells, name_property) if path else []
    districts = given or find_districts(store, region.name)
    if not population:
        return districts, None
    # Stored districts keep no properties, so a count of people needs the file.
    echo(population_note(region, people := read_population(population, region, given)))
    return districts, people


def _check_page(out: Path) -> None:
    check_writable(out)
    if out.suffix.lower() not in ("", ".html", ".htm"):
        raise UserError("--out should end in .html; for a PDF, print that page from a browser")


def _write(out: Path, page: str) -> None:
    with replacing(out) as draft:
        draft.write_text(page, encoding="utf-8")
