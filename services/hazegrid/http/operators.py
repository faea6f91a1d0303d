"""Operators' tokens: the deployment's own, and any number for single regions."""

import hashlib
import re
import secrets
from datetime import UTC, datetime

from fastapi import HTTPException
from pydantic import BaseModel

from hazegrid.formats import Format
from hazegrid.http.tokens import Bearer, require
from hazegrid.storage.damage import find
from hazegrid.storage.store import Store

OPERATOR_TOKEN = "operator-token"
TOKENS = "tokens"
ID_PATTERN = "[0-9a-f]{12}"


class Grant(BaseModel):
    """A region's token, of which only the hash is kept."""

    id: str
    region: str
    note: str
    made: datetime
    sha256: str


GRANT = Format("token", Grant)


def new_token(store: Store, region: str, note: str) -> str:
    token = f"{(name := secrets.token_hex(6))}.{secrets.token_urlsafe(32)}"
    made = datetime.now(UTC).replace(microsecond=0)
    grant = Grant(id=name, region=region, note=note, made=made, sha256=_hash(token))
    store.put(f"{TOKENS}/{name}", GRANT.dump(grant))
    return token


def find_grant(store: Store, name: str) -> Grant | None:
    return find(store, f"{TOKENS}/{name}", GRANT.load) if re.fullmatch(ID_PATTERN, name) else None


def all_grants(store: Store) -> list[Grant]:
    return [grant for name in store.names(TOKENS) if (grant := find_grant(store, name))]


def revoke(store: Store, grant: Grant) -> None:
    store.delete(f"{TOKENS}/{grant.id}")


class Operators:
    """Its methods are routes' dependencies. Nothing is cached, so a revocation holds at once."""

    def __init__(self, store: Store, token: str) -> None:
        self._store, self._token = store, token

    def of_a_region(self, given: Bearer) -> str | None:
        """The one region that the caller may act on; None for all."""
        token = given.credentials if given else ""
        grant = find_grant(self._store, token.partition(".")[0])
        if grant and secrets.compare_digest(grant.sha256, _hash(token)):
            return grant.region
        require(given, self._token, "an operator's token")
        return None

    def of_all_regions(self, given: Bearer) -> None:
        if region := self.of_a_region(given):
            raise HTTPException(403, f"this acts on all regions, and the token is for {region}")


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
