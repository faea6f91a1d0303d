"""The hosts that pushes may be sent to.

A browser names the endpoint of its pushes. Without this list, anyone could have the server send
requests to any address, including those inside the operator's network.
"""

import re
from collections.abc import Sequence

# The push services of Chrome and Android, Firefox, Safari, and Edge on Windows.
KNOWN_HOSTS = (
    *("fcm.googleapis.com", "jmt17.google.com", "updates.push.services.mozilla.com"),
    *("*.push.apple.com", "*.notify.windows.com"),
)
LOOPBACK = ("127.0.0.1", "localhost")  # the only hosts that need no TLS, if they are allowed at all
HOST = r"[a-z0-9-]+(?:\.[a-z0-9-]+)*"
ALLOWED_HOST = re.compile(rf"(?:https?://)?((?:\*\.)?{HOST}(?::[0-9]{{1,5}})?)/?")
# This is far stricter than a URL parser, so that no HTTP client can read another host from it.
ENDPOINT = re.compile(rf"(https?)://({HOST})(:[0-9]{{1,5}})?/[\w.~%!$&'()*+,;=:/?-]*", re.ASCII)


def parse_hosts(text: str) -> tuple[str, ...]:
    """Reads a list of hosts, each with an optional port. Raises `ValueError`."""
    found = [ALLOWED_HOST.fullmatch(each) for each in text.lower().replace(",", " ").split()]
    if not all(found):
        raise ValueError("list hosts such as push.example.org, *.example.org or 127.0.0.1:9000")
    return tuple(each[1] for each in found if each)


def allowed_host(endpoint: str, extra: Sequence[str] = ()) -> str | None:
    """Returns the entry of `KNOWN_HOSTS` or `extra` that allows an endpoint, or None if none does.

    An entry with no port allows only port 443, except on loopback, where it allows any.

    >>> allowed_host("https://web.push.apple.com/abc"), allowed_host("https://example.org/abc")
    ('*.push.apple.com', None)
    """
    if not (found := ENDPOINT.fullmatch(endpoint)):
        return None
    scheme, host, port = found.groups("")
    if scheme != "https" and host not in LOOPBACK:
        return None
    names = [host + port, *([host] if port == ":443" or host in LOOPBACK else [])]
    for entry in (*KNOWN_HOSTS, *extra):
        if any(n.endswith(entry[1:]) if entry.startswith("*") else n == entry for n in names):
            return entry
    return None
