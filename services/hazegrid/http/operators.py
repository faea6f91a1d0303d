"""Authenticates operators, by the deployment's own token or by a token for a single region."""

import hashlib
import re
import secrets
from datetime import UTC, datetime

from fastapi import HTTPException
from pydantic import BaseModel

from hazegrid.formats import Format
from hazegrid.http.tokens import Bearer, require_token
from hazegrid.storage.damage import find
from hazegrid.storage.store import Store

OPERATOR_TOKEN = "operator-token"
TOKENS = "tokens"
ID_PATTERN = "[0-9a-f]{12}"


class Grant(BaseModel):
    """The stored record of a token for one region. It holds the token's hash, never the token."""

    id: str
    region: str
    note: str
    made: datetime
    sha256: str


GRANT = Format("token", Grant)


def new_token(store: Store, region: str, note: str) -> str:
    """Makes an operator's token for one region, stores its hash, and returns it as `ID.SECRET`."""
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


class OperatorAuth:
    """FastAPI dependencies that check an operator's bearer token.

    A region's token is looked up in the store on each request, so revoking it works at once.
    """

    def __init__(self, store: Store, token: str) -> None:
        self._store, self._token = store, token

    def allowed_region(self, given: Bearer) -> str | None:
        """Returns the one region that the caller's token is for, or None if it is for all regions.

        Raises 401 if the token is missing or not valid.
        """
        token = given.credentials if given else ""
        grant = find_grant(self._store, token.partition(".")[0])
        if grant and secrets.compare_digest(grant.sha256, _hash(token)):
            return grant.region
        require_token(given, self._token, "an operator's token")
        return None

    def require_all_regions(self, given: Bearer) -> None:
        """Accepts only the deployment's own token. A single region's token gets 403."""
        if region := self.allowed_region(given):
            raise HTTPException(403, f"this acts on all regions, and the token is for {region}")


def require_region(allowed: str | None, region: str) -> None:
    """Raises 403 unless an operator's token covers `region`.

    `allowed` is the one region that the token is for, or None if it is for all regions.
    """
    if allowed not in (None, region):
        raise HTTPException(403, f"the token is for {allowed}, and not for {region}")


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
