"""The key pair by which push services know this server (VAPID, RFC 8292).

Browsers tie each subscription to the public key, so a new key ends every subscription.
"""

from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from py_vapid import Vapid
from py_vapid.utils import b64urlencode

from hazegrid.storage.secrets import stored_secret
from hazegrid.storage.store import Store

PUSH_KEY = "push-key"


def push_key(store: Store) -> Vapid:
    """Returns the key pair, and generates it at first use."""
    return Vapid.from_raw(stored_secret(store, PUSH_KEY).encode())


def find_public_key(store: Store) -> str | None:
    """Returns the public key in base64url, or None if `notify` has never run to make one."""
    if store.size(PUSH_KEY) is None:
        return None
    point = push_key(store).public_key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    return str(b64urlencode(point))
