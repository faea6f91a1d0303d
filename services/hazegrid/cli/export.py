"""`hazegrid export`."""

from pathlib import Path

from hazegrid.cli.files import replacing
from hazegrid.domain.boxes import Box
from hazegrid.domain.errors import UserError
from hazegrid.domain.region import Region
from hazegrid.pipeline.api.credits import credits_of
from hazegrid.pipeline.api.export.choices import Format, Per
from hazegrid.pipeline.api.export.districts import read_districts
from hazegrid.pipeline.api.export.plan import Plan
from hazegrid.pipeline.api.export.values import sheets
from hazegrid.pipeline.api.export.writing import write
from hazegrid.runtime.console import console, say
from hazegrid.storage.history import History
from hazegrid.storage.history.series import stored_hours
from hazegrid.storage.regions import all_regions
from hazegrid.storage.store import Store, open_store


def export(
    address: str,
    out: Path,
    *,
    region_name: str | None,
    format: Format,
    per: Per,
    start: str | None,
    end: str | None,
    bbox: str | None,
    districts: Path | None,
    name_property: str,
    above: float | None,
) -> None:
    try:
        box = Box.parse(bbox) if bbox else None
    except ValueError as error:
        raise UserError(str(error)) from None
    store = open_store(address)
    region = _region(store, address, region_name)
    history = History(store, region.name)
    areas = None
    if districts:
        areas = read_districts(districts.read_bytes(), region.cells, name_property)
    stored, credits = stored_hours(history, region), credits_of(store, region.name)
    plan = Plan(region, stored, format, per, start, end, box, areas, above, credits)
    with console.status("Exporting"), replacing(out) as draft, draft.open("wb") as file:
        if format == Format.GEOTIFF and not file.seekable():
            raise UserError("a GeoTIFF cannot be written to a pipe; name a file")
        write(plan, sheets(history, plan), file)
    first, last = map(region.start_of, (plan.spans[0].start, plan.spans[-1].stop))
    say(f"{out} has {region.name} per {per}, from {first:%FT%H:%MZ} until {last:%FT%H:%MZ}.")


def _region(store: Store, address: str, name: str | None) -> Region:
    if not (regions := {each.name: each for each in all_regions(store)}):
        raise UserError(f"{address} holds no map; give the --data of a `serve` or a `replay`")
    if not name and len(regions) == 1:
        (name,) = regions
    if not name or name.lower() not in regions:
        raise UserError(f"name a --region: {', '.join(regions)}")
    return regions[name.lower()]
