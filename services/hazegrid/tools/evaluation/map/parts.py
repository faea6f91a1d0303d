"""The map with fewer parts. Each step is a real learner that is shown the same cells."""

from collections.abc import Iterable, Iterator

from hazegrid.forest import Forest
from hazegrid.messages.fuser import Prediction
from hazegrid.messages.learner import CellFeatures, RebuildRequest, Rebuilt
from hazegrid.messages.public import Estimates, Message
from hazegrid.pipeline.fuser.service import Fuser
from hazegrid.pipeline.learner.service import Learner
from hazegrid.pipeline.rebuild.service import Rebuild
from hazegrid.storage.store import Store
from hazegrid.tools.evaluation.map.results import Rebuilds

# Each is the map with that part and those before it. The fuser then makes the whole.
STEPS = PRIOR, SUPERVISED, ANNEALED, ONLINE = (
    "The prior alone",
    "The supervised forest",
    "Annealing",
    "Online updates",
)


class Parts:
    def __init__(self, learner: Learner, store: Store) -> None:
        self._whole, self._store, self._fuser = learner, store, Fuser(store)
        self._steps = {name: Learner(store) for name in (PRIOR, SUPERVISED, ANNEALED)}
        # These two learn nothing themselves: only their forests differ from the real learner's.
        self._steps[SUPERVISED].state = self._steps[ANNEALED].state = learner.state
        self._request: RebuildRequest | None = None
        self.rebuilds = Rebuilds()

    def follow(self, message: Message, scored: bool) -> Iterator[tuple[str, Estimates]]:
        """Shown each message once the real service has handled it, the warm-up's included."""
        match message:
            case RebuildRequest():
                self._request = message
            case Rebuilt() if self._request and self._in_use(message.model_version):
                self._swap(self._request, message.annealed)
            case CellFeatures() if scored:
                for name, learner in self._steps.items():
                    for tile in unfused(self._fuser, learner.handle(message)):
                        yield name, tile
            case Prediction() if scored:
                for tile in unfused(self._fuser, [message]):
                    yield ONLINE, tile

    def _in_use(self, model_version: int) -> bool:
        return self._whole.state.model_version == model_version

    def _swap(self, request: RebuildRequest, annealed: bool) -> None:
        self._steps[SUPERVISED].forest = self._steps[ANNEALED].forest = self._forest(request)
        self.rebuilds.count += 1
        self.rebuilds.tried += request.anneal
        self.rebuilds.annealed += annealed
        if annealed:
            plain = request.model_copy(update={"anneal": False, "snapshot": "supervised.forest"})
            list(Rebuild(self._store).handle(plain))
            self._steps[SUPERVISED].forest = self._forest(plain)

    def _forest(self, request: RebuildRequest) -> Forest:
        return Forest.restore(self._store.get(request.snapshot) or b"")


def unfused(fuser: Fuser, messages: Iterable[Message]) -> Iterator[Estimates]:
    """The forecasts among them, as a city with `fuser = false` would publish them."""
    for each in messages:
        if isinstance(each, Prediction):
            settings = each.settings.model_copy(update={"fuser": False})
            yield from fuser.handle(each.model_copy(update={"settings": settings}))
