"""Random secrets that all replicas share through the store."""

import secrets
from contextlib import suppress

from hazegrid.storage.store import Conflict, Store


def stored_secret(store: Store, key: str) -> str:
    """Returns the secret at a store key, and generates it at first use.

    Replicas that race to generate it all get the same secret.
    """
    if not store.get(key):
        with suppress(Conflict):
            store.swap(key, secrets.token_urlsafe(32).encode(), None)
    if not (secret := (store.get(key) or b"").decode().strip()):
        raise OSError(f"{key} is empty; delete it to have a new one made")
    return secret
