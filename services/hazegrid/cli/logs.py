"""Sets up logging on standard error: plain lines for a person, or JSON lines for a collector."""

import logging
import re
from typing import TextIO

from pythonjsonlogger.json import JsonFormatter

from hazegrid.runtime.console import console, logger
from hazegrid.runtime.settings import Settings

QUIET_SECONDS = 10
# Matches file and field names that hold a device's code (a hash of its id), as errors quote them.
DEVICE_KEY = re.compile(
    r"((?:inbox|examined|verdicts|blocked)(?:/|%2F)|known\.|subscriptions cannot be read: [a-z ]*?)"
    r"[0-9a-f]{15,}"
)


class DeviceRedactingHandler(logging.StreamHandler[TextIO]):
    """Redacts the hashed device ids that `DEVICE_KEY` finds, as logs are not erased on request."""

    def format(self, record: logging.LogRecord) -> str:
        return DEVICE_KEY.sub(r"\1...", super().format(record))


class RepeatFilter(logging.Filter):
    """A log filter that drops the Kafka clients' repeats of a message, for a few seconds.

    While a broker is down, its clients log the same error many times a second.
    """

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._until = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith(("aiokafka", "faust")):
            return True
        if record.created > self._until:
            self._seen, self._until = set(), record.created + QUIET_SECONDS
        is_new = (text := record.getMessage()) not in self._seen
        self._seen.add(text)
        return is_new


def start_logging(settings: Settings, service: str | None) -> None:
    """Configures the root logger.

    Unless the settings choose a format, it writes JSON if `service` names a service that runs on
    Kafka, and plain text otherwise.
    """
    handler = DeviceRedactingHandler()
    handler.addFilter(RepeatFilter())
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    if (settings.log_format or ("json" if service else "text")) == "json":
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
