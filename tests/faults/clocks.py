"""A wall clock for one process, by libfaketime. Its monotonic clock is left alone."""

import sys
from contextlib import contextmanager
from pathlib import Path

LIBRARY = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)

# libfaketime 0.9.10 fails the system call behind `time.sleep`, but not a lock's time-out.
HAZEGRID = [
    sys.executable,
    "-c",
    "import runpy, threading, time; time.sleep = lambda seconds: threading.Event().wait(seconds);"
    "runpy.run_module('hazegrid', run_name='__main__')",
]


class Clock:
    def __init__(self, file):
        self._file = file
        self.env = {
            "LD_PRELOAD": str(LIBRARY),
            "FAKETIME_TIMESTAMP_FILE": str(file),
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "NO_FAKE_STAT": "1",
        }
        self._set(0)

    @contextmanager
    def off_by(self, seconds):
        """It steps there within two seconds, and back after the block."""
        self._set(seconds)
        try:
            yield
        finally:
            self._set(0)

    def _set(self, seconds):
        (draft := self._file.with_suffix(".draft")).write_text(f"{seconds:+d}\n")
        draft.replace(self._file)
