"""`hazegrid tokens`."""

from pathlib import Path

from hazegrid.cli.operate.data import store_of
from hazegrid.domain.errors import UserError
from hazegrid.http import operators
from hazegrid.runtime.console import say
from hazegrid.runtime.settings import Settings
from hazegrid.storage.regions import all_regions


def new_token(settings: Settings, data: Path | None, region: str, note: str) -> None:
    store = store_of(settings, data)
    if (name := region.lower()) not in (names := [each.name for each in all_regions(store)]):
        raise UserError(f"there is no region named {region}; there are: {', '.join(names)}")
    print(operators.new_token(store, name, note))


def list_tokens(settings: Settings, data: Path | None) -> None:
    for grant in operators.all_grants(store_of(settings, data)):
        print(grant.model_dump_json(exclude={"sha256"}))


def revoke(settings: Settings, data: Path | None, token: str) -> None:
    store, name = store_of(settings, data), token.partition(".")[0]
    if not (grant := operators.find_grant(store, name)):
        raise UserError("no token has that id; `hazegrid tokens list` shows them")
    operators.revoke(store, grant)
    say(f"Revoked {grant.id}, of {grant.region}.")
