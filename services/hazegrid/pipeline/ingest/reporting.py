"""Reads a city folder, and says what became of its records."""

from collections import Counter
from pathlib import Path

from hazegrid.cityfiles.city import City
from hazegrid.domain.region import Region
from hazegrid.pipeline.ingest.replay import Replay
from hazegrid.runtime.console import console, list_refusals, say


def read_city(folder: Path, region: Region) -> City:
    with console.status("Reading the city"):
        return City(folder, region)


def report(city: City, replay: Replay) -> None:
    counts, refusals = replay.counts, [*city.refusals, *replay.refusals]
    dropped = sum(refusal.code == "value-dropped" for refusal in city.refusals)
    counts = counts + Counter(dropped=dropped, refused=len(city.refusals) - dropped)
    for note in city.notes:
        say(note)
    say(
        f"{city.region.name}: {counts['used']:,} records used, {counts['repeated']:,} repeated, "
        f"{counts['refused']:,} refused"
        + (f"; {counts['dropped']:,} faulty values left out" if counts["dropped"] else "")
    )
    if replay.verdicts:
        say("Photos: " + ", ".join(f"{n:,} {code}" for code, n in replay.verdicts.most_common()))
    list_refusals(refusals)
