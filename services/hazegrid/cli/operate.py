"""The commands that administer a deployment: `hazegrid topics`, `tokens` and `parked`."""

import json
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option, Typer

from hazegrid.cli.options import USUAL_DATA, load_settings, server_data_option
from hazegrid.domain.errors import UserError
from hazegrid.runtime.console import echo

if TYPE_CHECKING:
    from hazegrid.messages.base import Parked
    from hazegrid.storage.store import Store

commands = Typer()
token_commands = Typer(help="Manage tokens for single regions.", no_args_is_help=True)
parked_commands = Typer(help="Manage the messages that failed.", no_args_is_help=True)
commands.add_typer(token_commands, name="tokens")
commands.add_typer(parked_commands, name="parked")

Data = Annotated[Path | None, server_data_option("The data folder of `hazegrid serve`.")]
Ids = Annotated[list[str] | None, Argument(metavar="ID...", help="Ids from `parked list`.")]
All = Annotated[bool, Option("--all", help="Every parked message.")]


@commands.command()
def topics(
    only_list: Annotated[
        bool, Option("--list", help="Print each topic's settings, without connecting.")
    ] = False,
) -> None:
    """Make any missing Kafka topics."""
    from hazegrid.cli.cluster import cluster_of
    from hazegrid.messages.topics import Topic
    from hazegrid.runtime.kafka.bus import KafkaBus
    from hazegrid.runtime.kafka.topics import config_of

    settings = load_settings()
    if only_list:
        for topic in Topic:
            print(json.dumps({"name": settings.topic_prefix + topic, "config": config_of(topic)}))
    else:
        settings.require("brokers")
        with KafkaBus(cluster_of(settings)):
            echo(f"All {len(Topic)} topics are there.")


@token_commands.command("new")
def new_token(
    region: str, note: Annotated[str, Option(help="Whom it is for.")] = "", data: Data = None
) -> None:
    """Print a new token for one region. It cannot be shown again."""
    from hazegrid.http import operators
    from hazegrid.storage.regions import all_regions

    store = _store(data)
    if (name := region.lower()) not in (names := [each.name for each in all_regions(store)]):
        raise UserError(f"there is no region named {region}; there are: {', '.join(names)}")
    print(operators.new_token(store, name, note))


@token_commands.command("list")
def list_tokens(data: Data = None) -> None:
    """Print a JSON line for each token."""
    from hazegrid.http import operators

    for grant in operators.all_grants(_store(data)):
        print(grant.model_dump_json(exclude={"sha256"}))


@token_commands.command()
def revoke(
    token: Annotated[str, Argument(metavar="ID", help="A token's part before the dot.")],
    data: Data = None,
) -> None:
    """Revoke a token at once, on every replica."""
    from hazegrid.http import operators

    store = _store(data)
    if not (grant := operators.find_grant(store, token.partition(".")[0])):
        raise UserError("no token has that id; `hazegrid tokens list` shows them")
    operators.revoke(store, grant)
    echo(f"Revoked {grant.id}, of {grant.region}.")


@parked_commands.command("list")
def list_parked(data: Data = None) -> None:
    """Print a JSON line for each parked message, oldest first."""
    from hazegrid.runtime import parking

    for parked in parking.all_parked(_store(data)):
        fields = parked.model_dump(mode="json", exclude={"version", "type"})
        print(json.dumps(fields | {"stored_at": parked.stored_at}))


@parked_commands.command()
def resend(ids: Ids = None, every: All = False, data: Data = None) -> None:
    """Send parked messages to their services again. One that still fails is parked again."""
    from hazegrid.cli import wiring
    from hazegrid.runtime import parking
    from hazegrid.runtime.embedded.queue import QUEUE_FILE, Queue

    store, chosen = _choose_parked(ids, every, data)
    if folder := _folder(data):
        # A running server finds them within a second.
        with closing(Queue(folder / QUEUE_FILE)) as queue:
            parking.send_again(partial(queue.append, durable=True), store, chosen)
    else:
        with wiring.on_kafka(load_settings()) as (bus, _):
            parking.send_again(bus.publish, store, chosen)
    echo(f"Sent {len(chosen):,} again.")


@parked_commands.command()
def drop(ids: Ids = None, every: All = False, data: Data = None) -> None:
    """Delete parked messages for good."""
    from hazegrid.runtime import parking

    store, chosen = _choose_parked(ids, every, data)
    for parked in chosen:
        parking.drop(store, parked)
    echo(f"Dropped {len(chosen):,}.")


def _choose_parked(
    ids: list[str] | None, every: bool, data: Path | None
) -> tuple["Store", list["Parked"]]:
    """Returns the server's store, and the parked messages in it that the options name."""
    from hazegrid.runtime import parking

    if bool(ids) == every:
        raise BadParameter("give either ids or --all")
    found = parking.all_parked(store := _store(data))
    if unknown := set(ids or ()) - {parked.id for parked in found}:
        raise UserError(f"nothing is parked as {', '.join(sorted(unknown))}")
    return store, [parked for parked in found if not ids or parked.id in ids]


def _folder(data: Path | None) -> Path | None:
    """Returns the server's data folder, or None (meaning Kafka) if only HAZEGRID_STORE is set."""
    settings = load_settings()
    return data or (None if settings.store else USUAL_DATA)


def _store(data: Path | None) -> "Store":
    from hazegrid.runtime.embedded.queue import QUEUE_FILE
    from hazegrid.storage.store import FolderStore, open_store

    if not (folder := _folder(data)):
        return open_store(load_settings().store)
    if not (folder / QUEUE_FILE).exists():
        raise UserError(
            f"{folder} is not a server's data folder; give --data, or set HAZEGRID_STORE"
        )
    return FolderStore(folder)
