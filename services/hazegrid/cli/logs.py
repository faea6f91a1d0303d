"""Logs, on standard error: plain lines for a person, or JSON lines for a collector."""

import logging
import re
from typing import TextIO

from pythonjsonlogger.json import JsonFormatter

from hazegrid.runtime.settings import Settings

QUIET_SECONDS = 10
# A failure names its file or field, and these are named by a device's code.
DEVICE_KEY = re.compile(r"((?:inbox|examined|verdicts|blocked)(?:/|%2F)|known\.)[0-9a-f]{15,}")


class WithoutDevices(logging.StreamHandler[TextIO]):
    """A log cannot be erased, so no device may be named in it."""

    def format(self, record: logging.LogRecord) -> str:
        return DEVICE_KEY.sub(r"\1...", super().format(record))


class Unrepeated(logging.Filter):
    """While a broker is down, its clients say so many times a second."""

    def __init__(self) -> None:
        self._said: set[str] = set()
        self._until = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith(("aiokafka", "faust")):
            return True
        if record.created > self._until:
            self._said, self._until = set(), record.created + QUIET_SECONDS
        is_new = (text := record.getMessage()) not in self._said
        self._said.add(text)
        return is_new


def start_logging(settings: Settings, service: str | None) -> None:
    handler = WithoutDevices()
    handler.addFilter(Unrepeated())
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    if (settings.log_format or ("json" if service else "text")) == "json":
        from hazegrid.runtime.console import console, logger

        console.quiet = True
        logger.setLevel(logging.INFO)
        handler.setFormatter(
            JsonFormatter(
                ["levelname", "name", "message"],
                rename_fields={"levelname": "level", "name": "logger", "exc_info": "exception"},
                static_fields={"service": service or "all"},
                timestamp="time",
            )
        )
    logging.basicConfig(level=settings.log_level.upper(), handlers=[handler])
    logging.captureWarnings(True)
