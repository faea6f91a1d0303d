"""Trains a forest on the stored rows that a request names, and stores its snapshot."""

import logging
from collections.abc import Iterator

from hazegrid.domain.training_set import SAMPLES
from hazegrid.forest import Annealing, ForestSettings, Rows, fit_semi_supervised
from hazegrid.formats.envelope import FromNewerRelease, Unreadable
from hazegrid.messages.learner import RebuildRequest, Rebuilt
from hazegrid.runtime.service import Service

logger = logging.getLogger(__name__)


class Rebuild(Service[RebuildRequest]):
    """Trains forests on request. A request always gives the same forest, so it may be repeated."""

    name = "rebuild"

    def decode(self, raw: bytes) -> RebuildRequest:
        return RebuildRequest.model_validate_json(raw)

    def handle(self, message: RebuildRequest) -> Iterator[Rebuilt]:
        """Trains and stores a forest, and then yields the reply. This blocks until it is done.

        If the stored training rows are missing or damaged, the reply reports the failure.
        """
        reply = Rebuilt(region=message.region, model_version=message.model_version)
        try:
            samples = SAMPLES.unseal(self.store.get(message.samples) or b"")
        except FromNewerRelease:
            raise
        except Unreadable as error:
            reply.failure = f"{message.samples}: {error}"
        else:
            training = fit_semi_supervised(
                Rows(samples.features, samples.classes, groups=samples.stations),
                samples.unlabelled if message.anneal else samples.unlabelled[:0],
                ForestSettings(samples.class_count),
                Annealing(),
                seed=message.model_version,
            )
            self.store.put(message.snapshot, training.forest.snapshot())
            reply.annealed = training.annealed
            logger.info(
                "%s: forest %d, from %d rows; out-of-bag error %s supervised, %s annealed",
                *(message.region, message.model_version, len(samples.classes)),
                *(training.supervised_error, training.annealed_error),
            )
        yield reply
