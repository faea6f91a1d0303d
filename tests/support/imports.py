"""Importing files, and seeing what a folder then holds."""

import json

from typer.testing import CliRunner

from hazegrid.cityfiles.city import City
from hazegrid.cityfiles.city_file import read_region
from hazegrid.cityfiles.station_fields import DERIVED_FIELDS
from hazegrid.cli.main import app

TOWN = ("--timezone", "Asia/Shanghai", "--bbox", "116.3,39.85,116.5,39.95")
STATIONS_CSV = "station_id,lat,lon\nwest,39.9,116.32\nmiddle,39.93,116.4\neast,39.9,116.48\n"


def run_import(folder, *arguments, **texts):
    """Saves each text as a CSV file beside the folder, and imports it. Returns the report."""
    files = [folder.with_name(f"{name}.csv") for name in texts]
    for file, text in zip(files, texts.values(), strict=True):
        file.write_text(text, encoding="utf-8")
    command = ["import", *map(str, (folder, *files, *arguments))]
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def city_in(folder):
    return City(folder, read_region(folder))


def sent(folder, kind):
    """The records of one kind that a replay would send."""
    city = city_in(folder)
    batches = [*city.station_batches(), *(b for hour in city.hours for b in city.batches(hour))]
    records = [record for batch in batches for record in json.loads(batch).get(kind, [])]
    left_out = ("ref", *DERIVED_FIELDS)
    return [{name: each[name] for name in each if name not in left_out} for each in records]


def contents(folder):
    return {p.name: p.read_bytes() for p in folder.iterdir() if p.name != ".import.lock"}
