"""`hazegrid simulate city`."""

from pathlib import Path

from hazegrid.cli.console import console, say, with_progress
from hazegrid.cli.files import new_folder
from hazegrid.domain.faults import UserError
from hazegrid.ingest.city import City, read_region
from hazegrid.simulator.folder import write_folder
from hazegrid.simulator.overlay import Overlay
from hazegrid.simulator.phones import Dishonesty, Phones
from hazegrid.simulator.setting import Setting


def write_over(
    out: Path, source: Path, keep: int, days: int, seed: int, dishonesty: Dishonesty
) -> None:
    region = read_region(source)
    with new_folder(out) as draft:
        with console.status("Reading the city"):
            real = City(source, region)
        if len(real.hours) < 24 * days:
            raise UserError(f"{source} has {len(real.hours):,} hours of readings: lower --days")
        hours = real.hours[-24 * days :]
        _write(draft, Overlay(real, hours, keep, seed), hours, seed, dishonesty)
    say(f"{region.name} with {keep} stations and a simulated crowd is in {out}")


def _write(folder: Path, city: Setting, hours: range, seed: int, dishonesty: Dishonesty) -> None:
    # Late, so that the map has learned to read photos; and with some hours left to suffer it.
    phones = Phones(city, seed, dishonesty, burst_in=hours[-48:-6])
    for _ in with_progress("Simulating", hours, write_folder(folder, city, phones, hours)):
        pass
