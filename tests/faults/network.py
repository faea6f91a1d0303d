"""Partitions between processes, by nftables, in a network namespace of the test's own.

The namespace has only a loopback device. Each process in it runs under its own group id, which
marks the connections that it opens. Rules end with the namespace, however the test ends.
"""

import ctypes
import os
import subprocess
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from types import SimpleNamespace

CLONE_NEWNET = 0x40000000
NAMESPACE = Path("/proc/thread-self/ns/net")
GROUPS = range(61_000, 61_100)
THE_TEST = SimpleNamespace(group=GROUPS.stop, ports=[])  # its own clients, as one end of a cut

_libc = ctypes.CDLL(None, use_errno=True)


@contextmanager
def own_network():
    """Moves this thread there, with each thread and process that it then starts."""
    with NAMESPACE.open() as home:
        _check(_libc.unshare(CLONE_NEWNET))
        try:
            yield Network()
        finally:
            _check(_libc.setns(home.fileno(), CLONE_NEWNET))


def _check(status):
    if status:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))


class Network:
    def __init__(self):
        self.groups, self._tables, self._namespace = iter(GROUPS), count(), NAMESPACE.readlink()
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        marks = ", ".join([f"{os.getgid()}: {THE_TEST.group}", *(f"{g}: {g}" for g in GROUPS)])
        rule = f"ct direction original ct mark set meta skgid map {{ {marks} }}"
        self._add_table("marks", "output", [rule])

    @contextmanager
    def cut(self, some, others, replies_only=False):
        """Drops packets in silence. With `replies_only`, requests on open connections arrive."""
        name, way = f"cut{next(self._tables)}", "ct direction reply" * replies_only
        rules = [
            f"ct mark {client.group} meta l4proto tcp ct original proto-dst {port} {way} drop"
            for clients, servers in ((some, others), (others, some))
            for client in clients
            for server in servers
            for port in server.ports
            if client.group and client is not server
        ]
        self._add_table(name, "input", rules)  # on output, the sender would be told at once
        try:
            yield
        finally:
            self._nft(f"delete table inet {name}")

    def _add_table(self, name, hook, rules):
        lines = "\n".join([f"type filter hook {hook} priority 0", *rules])
        self._nft(f"table inet {name} {{\nchain rules {{\n{lines}\n}}\n}}")

    def _nft(self, script):
        assert NAMESPACE.readlink() == self._namespace, "this thread is outside the test's network"
        subprocess.run(["nft", "-f", "-"], input=script + "\n", text=True, check=True)
