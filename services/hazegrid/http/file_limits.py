"""Divides the limit on open files among event streams, other connections and the process."""

import sys
from contextlib import suppress
from typing import NamedTuple

OTHER_CONNECTIONS = 1000  # in addition to event streams; each may hold about 100 KB


class SocketLimits(NamedTuple):
    """How many event streams, and how many connections in all, a server may have open."""

    streams: int
    connections: int  # streams included


def socket_limits(streams_wanted: int) -> SocketLimits:
    """Raises the limit on open files if it can, and returns how many sockets the limit allows.

    Streams may take half of the limit. A quarter is kept for files, Kafka and the store.
    """
    connections = streams_wanted + OTHER_CONNECTIONS
    limit = _raise_limit(2 * connections)
    return SocketLimits(min(streams_wanted, limit // 2), min(connections, limit * 3 // 4))


def _raise_limit(wanted: int) -> int:
    """Raises the soft limit on open files towards `wanted`, and returns how many are allowed."""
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
