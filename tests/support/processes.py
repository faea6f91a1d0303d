"""Starting the product and its servers as real processes, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from itertools import cycle, islice

import httpx

from tests.support.forking import Forked

HAZEGRID = [sys.executable, "-m", "hazegrid"]

# Making a client loads every certificate, which would cost more than what is being polled.
_client = httpx.Client(trust_env=False, limits=httpx.Limits(max_keepalive_connections=0))
_first = 10_500 + 500 * (os.getpid() % 44)  # apart from the other test processes
_ports = cycle(range(_first, _first + 500))


def free_ports(count):
    """Below those that the system hands out, so that none is taken while its server restarts."""
    return [*islice(filter(_is_free, _ports), count)]


def _is_free(port):
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def eventually(find, seconds=90):
    """Returns the first true result."""
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def wait_out_the_hours_last_minute():
    """For a test whose live map must not move on to a new hour while it runs."""
    eventually(lambda: datetime.now(UTC).minute < 59)


def get(url, **params):
    """The response if it is a success, and otherwise None."""
    try:
        response = _client.get(url, params=params or None)
    except httpx.TransportError:
        return None
    return response if response.is_success else None


class Server:
    """A process that can be killed, paused and started again. It ends with its `with` block."""

    def __init__(self, command, log, env=None, cwd=None, group=None, ports=()):
        """A partition knows it by the group id that it runs under, and the ports that it has."""
        if group:
            command = ["setpriv", f"--regid={group}", "--clear-groups", *command]
        self.log, self._arguments = log, (command, log, env, cwd)
        self.group, self.ports = group, ports
        self._life = ExitStack()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self.process = self._life.enter_context(running(*self._arguments))

    def kill(self):
        self._life.close()

    def stop(self):
        """By SIGTERM. Returns the exit status."""
        self.process.terminate()
        status = self.process.wait(120)
        self.kill()
        return status

    @contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


@contextmanager
def running(command, log, env=None, cwd=None):
    command, env = [*map(str, command)], os.environ | (env or {})
    with log.open("ab") as output:
        # Not in a benchmark, which measures the services' memory.
        if command[:4] == [*HAZEGRID, "run"] and "PYTEST_VERSION" in env:
            process = Forked(command[3:], log, env, cwd)
        else:
            process = subprocess.Popen(command, stdout=output, stderr=output, env=env, cwd=cwd)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        print(f"--- {log.name}\n{log.read_text(errors='replace')[-3000:]}")


def wait_until_ready(process, url):
    eventually(lambda: process.poll() is not None or get(url), 240)
    assert process.poll() is None, f"{process.args} ended"


def hazegrid(*arguments, env=None, expect=0):
    """Run a command to its end, and return what it said."""
    done = subprocess.run(
        [*HAZEGRID, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        timeout=600,
    )
    assert done.returncode == expect, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done.stderr


def printed(*arguments, env=None):
    """The lines that a command writes to standard output."""
    command, env = [*HAZEGRID, *map(str, arguments)], os.environ | (env or {})
    return subprocess.check_output(command, env=env, text=True, timeout=600).splitlines()
