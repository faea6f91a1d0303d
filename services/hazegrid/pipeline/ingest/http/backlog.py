"""How far the services are behind, and whether that leaves room for more."""

from collections.abc import Sequence

from hazegrid import metrics
from hazegrid.messages.topics import READ_BY, Topic
from hazegrid.runtime.bus import Bus, Lag

LOOK_SECONDS = 2
MOST_MESSAGES = 10_000  # in one partition
OPERATORS_GRACE = 5  # their readings make the map, so phones are turned away well before them


class Backlog:
    def __init__(self, bus: Bus, most_seconds: float) -> None:
        self._bus, self._most_seconds = bus, most_seconds
        self._behind: list[Lag] = []

    def look(self) -> None:
        lags = self._bus.lags()
        for service in {lag.service for lag in lags}:
            own = [lag for lag in lags if lag.service == service]
            metrics.LAG_MESSAGES.labels(service).set(sum(lag.messages for lag in own))
            metrics.LAG_SECONDS.labels(service).set(max(lag.seconds for lag in own))
            metrics.EXPIRED.labels(service).set(sum(lag.expired for lag in own))
        # Nothing waits for a rebuild.
        self._behind = [lag for lag in lags if lag.service != "rebuild" and self._over(lag, 1)]

    def holding_up(self, regions: Sequence[str], operator: bool = False) -> str | None:
        """A service that is too far behind to take more for these regions."""
        for lag in self._behind:
            topic = READ_BY[lag.service]
            if topic == Topic.INGEST and not operator:  # photos go to any partition
                return lag.service
            on_its_way = lag.partition in (self._bus.partition_of(topic, each) for each in regions)
            if on_its_way and self._over(lag, OPERATORS_GRACE if operator else 1):
                return lag.service
        return None

    def _over(self, lag: Lag, grace: int) -> bool:
        return lag.seconds > grace * self._most_seconds or lag.messages > grace * MOST_MESSAGES
