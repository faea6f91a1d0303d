"""The network with which this process examines photos. There is none until a command installs one.

It is loaded at the first photo, because it takes memory and many maps get no photos.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hazegrid import metrics
from hazegrid.domain.photos import NO_NETWORK
from hazegrid.photo.network import SceneNetwork
from hazegrid.photo.weights import find_weights
from hazegrid.runtime.periodic import every

RETRY_SECONDS = 3600
START_SECONDS = 20  # for which a live service's first photos wait for the download
ADVICE = (
    "Photos are examined without a network, so more unusable ones pass. Set "
    "HAZEGRID_PHOTO_NETWORK to a folder with the model, or to none to do without it."
)

logger = logging.getLogger(__name__)


class InstalledNetwork:
    """Finds, loads and holds a network. A failure is logged, and leaves photos without one."""

    def __init__(self) -> None:
        self._weights: Path | None = None
        self._network: SceneNetwork | None = None
        self._tried, self._wait_until = threading.Event(), 0.0

    def install(self, source: str) -> None:
        """Finds the weights that `HAZEGRID_PHOTO_NETWORK` names. It blocks while they download."""
        try:
            if source != NO_NETWORK and not self._weights:
                self._weights = find_weights(source)
                metrics.PHOTO_NETWORK_MISSING.set(0)
        except OSError as error:
            self._tell(error)
        finally:
            self._tried.set()

    @contextmanager
    def installing(self, source: str) -> Iterator[None]:
        """Installs a network in the background, and tries again each hour if that fails."""
        self._wait_until = time.monotonic() + START_SECONDS
        with every(RETRY_SECONDS, "fetching the photo network", lambda: self.install(source)):
            yield

    def get(self) -> SceneNetwork | None:
        """Returns the network, or None if there is none for now."""
        self._tried.wait(max(self._wait_until - time.monotonic(), 0))
        if self._weights and not self._network:
            try:
                self._network = SceneNetwork(self._weights)
            except (OSError, ValueError) as error:
                self._weights = None
                self._tell(error)
        return self._network

    def _tell(self, error: Exception) -> None:
        metrics.PHOTO_NETWORK_MISSING.set(1)
        logger.warning("The photo network cannot be used: %s. %s", error, ADVICE)


NETWORK = InstalledNetwork()
