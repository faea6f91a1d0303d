"""Measures the services' consumer lag, so that `ingest` can apply back-pressure."""

from collections.abc import Sequence

from hazegrid import metrics
from hazegrid.messages.topics import READ_BY, Topic
from hazegrid.runtime.bus import Bus, Lag

MEASURE_SECONDS = 2
MAX_LAG_MESSAGES = 10_000  # the lag in one partition at which phones are refused
# Operators' readings make the map, so they are refused only at this many times the phones' limits.
OPERATOR_LAG_FACTOR = 5
OFF_THE_MAPS_PATH = ("rebuild", "forecast", "notify")  # no map waits for these


class Backlog:
    """Tracks which services have fallen too far behind in reading their topics.

    A service is behind on a partition if its lag there exceeds `max_seconds` or `MAX_LAG_MESSAGES`.
    """

    def __init__(self, bus: Bus, max_seconds: float) -> None:
        self._bus, self._max_seconds = bus, max_seconds
        self._behind: list[Lag] = []

    def measure(self) -> None:
        """Measures the lag again, and updates the lag metrics."""
        lags = self._bus.lags()
        for service in {lag.service for lag in lags}:
            own = [lag for lag in lags if lag.service == service]
            metrics.LAG_MESSAGES.labels(service).set(sum(lag.messages for lag in own))
            metrics.LAG_SECONDS.labels(service).set(max(lag.seconds for lag in own))
            metrics.EXPIRED.labels(service).set(sum(lag.expired for lag in own))
        self._behind = [
            e for e in lags if e.service not in OFF_THE_MAPS_PATH and self._exceeds(e, 1)
        ]

    def lagging_service(self, regions: Sequence[str], operator: bool = False) -> str | None:
        """Returns the name of a service that lags too far to accept more data for these regions.

        Returns None if there is no such service. An `operator` is allowed more lag than a phone.
        """
        for lag in self._behind:
            topic = READ_BY[lag.service]
            if topic == Topic.INGEST and not operator:  # photos go to any partition
                return lag.service
            on_its_way = lag.partition in (self._bus.partition_of(topic, each) for each in regions)
            if on_its_way and self._exceeds(lag, OPERATOR_LAG_FACTOR if operator else 1):
                return lag.service
        return None

    def _exceeds(self, lag: Lag, factor: int) -> bool:
        return lag.seconds > factor * self._max_seconds or lag.messages > factor * MAX_LAG_MESSAGES
