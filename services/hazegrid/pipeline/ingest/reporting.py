"""Reads a city folder, and prints what became of its records."""

from collections import Counter
from pathlib import Path

from hazegrid.cityfiles.city import City
from hazegrid.domain.region import Region
from hazegrid.pipeline.ingest.replay import Replay
from hazegrid.runtime.console import console, echo, list_refusals


def read_city(folder: Path, region: Region) -> City:
    with console.status("Reading the city"):
        return City(folder, region)


def report(city: City, replay: Replay) -> None:
    """Prints how many of a city's records and photos a replay used, and the first refusals."""
    counts, refusals = replay.counts, [*city.refusals, *replay.refusals]
    dropped = sum(refusal.code == "value-dropped" for refusal in city.refusals)
    counts = counts + Counter(dropped=dropped, refused=len(city.refusals) - dropped)
    for note in city.notes:
        echo(note)
    echo(
        f"{city.region.name}: {counts['used']:,} records used, {counts['repeated']:,} repeated, "
        f"{counts['refused']:,} refused"
        + (f"; {counts['dropped']:,} faulty values left out" if counts["dropped"] else "")
    )
    if replay.verdicts:
        echo("Photos: " + ", ".join(f"{n:,} {code}" for code, n in replay.verdicts.most_common()))
    list_refusals(refusals)
