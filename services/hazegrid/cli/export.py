"""`hazegrid export`, which writes stored maps or the forecast to a file."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from hazegrid.cli.files import replacing
from hazegrid.cli.options import StoredData, StoredRegion, check_writable, open_region
from hazegrid.domain.errors import UserError
from hazegrid.pipeline.api.export.choices import GRIDS, SUFFIXES, Format, Per
from hazegrid.runtime.console import console, echo

if TYPE_CHECKING:
    from hazegrid.domain.region import Region
    from hazegrid.storage.forecasts import CurrentForecast
    from hazegrid.storage.store import Store


def export(
    out: Annotated[
        Path, Option(metavar="FILE", dir_okay=False, help=".csv, .parquet, .geojson, .tif or .nc")
    ],
    data: StoredData = None,
    region: StoredRegion = None,
    start: Annotated[
        str | None, Option(help="ISO 8601. A time with no offset is in the city's zone.")
    ] = None,
    end: Annotated[str | None, Option(help="The period stops just before this.")] = None,
    per: Annotated[Per, Option(help="The time that each value covers.")] = Per.HOUR,
    above: Annotated[
        float | None, Option(help="Count the hours and days above this, in µg/m³.")
    ] = None,
    bbox: Annotated[str | None, Option(metavar="W,S,E,N", help="Only these cells.")] = None,
    districts: Annotated[
        Path | None, Option(metavar="FILE", help="GeoJSON polygons, in place of cells.")
    ] = None,
    by_district: Annotated[
        bool, Option("--by-district", help="A mean for each of the city's own districts.")
    ] = False,
    city: Annotated[bool, Option("--city", help="The mean of all cells, as one row.")] = False,
    name_property: Annotated[str, Option(help="The property with districts' names.")] = "name",
    format: Annotated[Format | None, Option(show_default="by the file's name")] = None,
    forecast: Annotated[
        bool, Option("--forecast", help="The latest forecast, in place of the maps.")
    ] = False,
) -> None:
    """Write stored maps or the forecast to a file: by the hour, or as means."""
    if not (format := format or SUFFIXES.get(out.suffix.lower())):
        raise BadParameter("--out should end in .csv, .parquet, .geojson, .tif or .nc")
    if city and districts:
        raise BadParameter("give --districts or --city, but not both")
    if by_district and (city or districts):
        raise BadParameter("--by-district cannot be used with --districts or --city")
    check_writable(out)
    from hazegrid.cityfiles.districts import read_districts
    from hazegrid.domain.boxes import Box
    from hazegrid.domain.districts import whole_city
    from hazegrid.pipeline.api.credits import credits_of
    from hazegrid.pipeline.api.export.plan import ExportPlan, require_districts
    from hazegrid.pipeline.api.export.values import hours_held, span_values
    from hazegrid.pipeline.api.export.writing import write
    from hazegrid.storage.districts import find_districts
    from hazegrid.storage.history import History

    try:
        box = Box.parse(bbox) if bbox else None
    except ValueError as error:
        raise UserError(str(error)) from None
    store, found = open_region(data, region)
    current = _latest_forecast(store, found) if forecast else None
    source = current or History(store, found.name)
    issued = current.issued.metadata if current else None
    areas, box = ([whole_city(found, box)], None) if city else (None, box)
    if districts:
        areas = read_districts(districts.read_bytes(), found.cells, name_property)
    elif by_district:
        areas = require_districts(find_districts(store, found.name), found)
    stored, credits = hours_held(source, found), credits_of(store, found.name)
    plan = ExportPlan(found, stored, format, per, start, end, box, areas, above, credits, issued)
    with (
        console.status("Exporting"),
        replacing(out) as draft,
        draft.open("w+b" if format == Format.NETCDF else "wb") as file,
    ):
        if format in GRIDS and not file.seekable():
            raise UserError(f"{GRIDS[format]} cannot be written to a pipe; name a file")
        write(plan, span_values(source, plan), file)
    first, last = map(found.start_of, (plan.spans[0].start, plan.spans[-1].stop))
    what = f"the forecast of {found.name}" if current else found.name
    echo(f"{out} has {what} per {per}, from {first:%FT%H:%MZ} until {last:%FT%H:%MZ}.")
    if current:
        _warn_if_old(current)


def _latest_forecast(store: "Store", region: "Region") -> "CurrentForecast":
    """Returns what a live server would give now, whether or not one is running.

    A replay's or the demo's forecast is returned as it was issued, but only if all its hours have
    ended, so that it cannot be taken for a current one.
    """
    from fastapi import HTTPException

    from hazegrid.pipeline.api.maps import MapReader
    from hazegrid.storage.forecasts import CurrentForecast, find_forecast
    from hazegrid.storage.regions import replay_key

    now = datetime.now(UTC)
    was_replayed = region.simulated or store.get(replay_key(region.name))
    issued = find_forecast(store, region.name) if was_replayed else None
    has_ended = issued and not len(CurrentForecast(region, issued, now).leads)
    try:
        return MapReader(store, None if has_ended else lambda: now).forecast(region)
    except HTTPException as error:
        raise UserError(error.detail) from None


def _warn_if_old(forecast: "CurrentForecast") -> None:
    origin, stale = f"{forecast.issued.metadata.origin:%FT%H:%MZ}", forecast.evidence["stale"]
    if not forecast.now:
        echo(f"This is a replay's forecast from {origin}, and all its hours have ended.")
    elif stale.any():
        echo(
            f"This forecast from {origin} is stale in {stale.sum():,} of {len(stale):,} cells. "
            "Stale values are flagged in hourly rows, and left out of means and GeoTIFFs."
        )
