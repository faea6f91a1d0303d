"""`hazegrid simulate city`."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path

from hazegrid.cityfiles.city_file import read_region
from hazegrid.cli import wiring
from hazegrid.cli.files import new_folder
from hazegrid.domain.errors import UserError
from hazegrid.pipeline.ingest.reporting import read_city
from hazegrid.runtime.console import console, run_with_progress, say
from hazegrid.runtime.settings import Settings
from hazegrid.storage.regions import find_region
from hazegrid.tools.simulator.city import REGION, START, SimulatedCity
from hazegrid.tools.simulator.folder import write_folder
from hazegrid.tools.simulator.live import Destination, TimeIsUp, Timer, send_live, since_morning
from hazegrid.tools.simulator.overlay import Overlay
from hazegrid.tools.simulator.phones import Dishonesty, Phones
from hazegrid.tools.simulator.setting import Setting
from hazegrid.tools.simulator.to_server import START_A_SERVER, ToServer
from hazegrid.tools.simulator.to_topic import ToTopic

MOST_PARTICIPANT_DAYS = 250_000  # about a million photos


def write(
    out: Path,
    stations: int,
    participants: int,
    days: int,
    until_now: bool,
    seed: int,
    dishonesty: Dishonesty,
) -> None:
    if participants * days > MOST_PARTICIPANT_DAYS:
        raise UserError(f"--participants × --days is over {MOST_PARTICIPANT_DAYS:,}: lower either")
    first = REGION.hour_of(datetime.now(UTC)) - 24 * days if until_now else REGION.hour_of(START)
    with new_folder(out) as draft:
        city = SimulatedCity(REGION, stations, seed, participants)
        _write(draft, city, range(first, first + 24 * days), seed, dishonesty)
    say(f"A simulated city is in {out}. `hazegrid {'serve' if until_now else 'replay'}` plays it.")


def write_over(
    out: Path, source: Path, keep: int, days: int, seed: int, dishonesty: Dishonesty
) -> None:
    region = read_region(source)
    with new_folder(out) as draft:
        real = read_city(source, region)
        if len(real.hours) < 24 * days:
            raise UserError(f"{source} has {len(real.hours):,} hours of readings: lower --days")
        hours = real.hours[-24 * days :]
        _write(draft, Overlay(real, hours, keep, seed), hours, seed, dishonesty)
    say(f"{region.name} with {keep} stations and a simulated crowd is in {out}")


def _write(folder: Path, city: Setting, hours: range, seed: int, dishonesty: Dishonesty) -> None:
    # Late, so that the map has learned to read photos; and with some hours left to suffer it.
    phones = Phones(city, seed, dishonesty, burst_in=hours[-48:-6])
    run_with_progress("Simulating", hours, write_folder(folder, city, phones, hours))


def send(
    settings: Settings,
    url: str | None,
    stations: int,
    participants: int,
    rate: float,
    seconds: float | None,
    seed: int,
    dishonesty: Dishonesty,
) -> None:
    """To the server at `url`, or with none to the ingest topic."""
    now = datetime.now(UTC)
    # Newcomers: the folder's people, or an earlier run's, would send their pictures a second time.
    city = SimulatedCity(REGION, stations, seed, participants, crowd=f"live-{now:%Y%m%d%H%M%S}")
    past = since_morning(REGION, now)
    phones, timer = Phones(city, seed, dishonesty, burst_in=past), Timer(seconds)
    to: Destination
    with ExitStack() as stack:
        if url is not None:
            if not settings.token:
                raise UserError("set HAZEGRID_TOKEN to the server's operator token")
            to = ToServer(url, settings.token.get_secret_value().strip(), timer, say)
        else:
            bus, store = stack.enter_context(wiring.on_kafka(settings))
            if not find_region(store, REGION.name):
                raise UserError(f"these services do not know the simulated city: {START_A_SERVER}")
            to = ToTopic(bus, REGION)
        say(f"Sending from {REGION.start_of(past.start):%F %H:%MZ} on. Ctrl-C stops it.")
        _tally(send_live(city, phones, past.start, to, rate, timer))
    if isinstance(to, ToServer) and to.refused:
        say(f"Refused: {_listed(to.refused)}")


def _tally(kinds: Iterator[str]) -> None:
    sent = Counter(batches=0, reports=0, photos=0)
    with suppress(TimeIsUp, KeyboardInterrupt), console.status("Sending") as status:
        for kind in kinds:
            sent[kind] += 1
            status.update(f"Sent {_listed(sent)}")
    say(f"Sent {_listed(sent)}")


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())
