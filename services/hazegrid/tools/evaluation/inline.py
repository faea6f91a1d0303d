"""Runs the real services of one region on one thread, without a broker or checkpoints."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from hazegrid.messages.public import Message
from hazegrid.runtime.service import Service


class InlinePipeline:
    """Passes each message directly to the service that reads its topic."""

    def __init__(self, services: Iterable[Service[Any]]) -> None:
        self._by_topic = {service.topic: service for service in services}

    def send(self, *messages: Message) -> Iterator[Message]:
        """Delivers messages, and every message that results, and yields each once it is handled."""
        waiting = deque(messages)
        while waiting:
            message = waiting.popleft()
            if service := self._by_topic.get(message.topic):
                # Encode and decode, as a topic would, so that no two services share an array.
                message = service.decode(message.encode())
                waiting += service.handle(message)
            yield message
