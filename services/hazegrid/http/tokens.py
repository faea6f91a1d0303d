"""Checks bearer tokens, and issues a token to each contributor's device that registers."""

import hashlib
import hmac
import re
import secrets
from functools import cached_property
from typing import Annotated

from fastapi import Depends, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from hazegrid.storage.secrets import stored_secret
from hazegrid.storage.store import Store

DEVICE_SECRET = "device-secret"
TOKEN_PATTERN = r"^[0-9a-f]{32}\.[0-9a-f]{32}$"

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def require_token(given: Bearer, token: str, whose: str) -> None:
    """Raises 401 unless the request bears `token`. `whose` describes that token in the error."""
    if not given or not secrets.compare_digest(given.credentials.encode(), token.encode()):
        detail = f"send {whose}, as `Authorization: Bearer TOKEN`"
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


class DeviceTokens:
    """Issues and checks device tokens.

    A token is a random value with its HMAC signature, so registering a device stores nothing.
    """

    def __init__(self, store: Store) -> None:
        self._store = store

    def new_token(self) -> str:
        return self._token_of(secrets.token_hex(16))

    def identify(self, given: Bearer) -> str:
        """A FastAPI dependency that returns the calling device's id. A bad token raises 401."""
        device = given.credentials.partition(".")[0] if given else ""
        require_token(given, self._token_of(device), "a device token from POST /v1/devices")
        return _id_of(device)

    def identify_even_if_revoked(self, given: Bearer) -> str:
        """Returns the calling device's id without checking the token's signature.

        This lets a device erase its data after the server's secret has changed. Only the token's
        holder knows its random part, which is proof enough for that.
        """
        if given and re.fullmatch(TOKEN_PATTERN, given.credentials):
            return _id_of(given.credentials.partition(".")[0])
        return self.identify(given)

    @cached_property
    def _secret(self) -> bytes:
        return stored_secret(self._store, DEVICE_SECRET).encode()

    def _token_of(self, device: str) -> str:
        return f"{device}.{hmac.digest(self._secret, device.encode(), 'sha256').hex()[:32]}"


def _id_of(random_part: str) -> str:
    return hashlib.sha256(random_part.encode()).hexdigest()[:32]  # so an id reveals no token
