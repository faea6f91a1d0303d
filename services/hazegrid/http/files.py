"""Shares the process's limit on open files between streams, other connections and its own work."""

import sys
from contextlib import suppress
from typing import NamedTuple

OTHER_CONNECTIONS = 1000  # beside streams; each may hold about 100 KB


class Sockets(NamedTuple):
    streams: int
    connections: int  # streams included


def sockets_allowed(streams_wanted: int) -> Sockets:
    """Streams may take half of the limit, and a quarter is kept for files, Kafka and the store."""
    connections = streams_wanted + OTHER_CONNECTIONS
    limit = _raise_limit(2 * connections)
    return Sockets(min(streams_wanted, limit // 2), min(connections, limit * 3 // 4))


def _raise_limit(wanted: int) -> int:
    """As far as the hard limit lets it. Returns how many of the wanted files may be open."""
    if sys.platform == "win32":
        return wanted
    import resource

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    soft, hard = (
        wanted if each == resource.RLIM_INFINITY else min(each, wanted) for each in limits
    )
    if soft < hard:
        with suppress(ValueError, OSError):  # macOS has a lower limit than it reports
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard, limits[1]))
            return hard
    return soft
