"""The real services of one region, on one thread, with no queue and no checkpoints."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from hazegrid.messages.public import Message
from hazegrid.runtime.service import Service


class Services:
    def __init__(self, services: Iterable[Service[Any]]) -> None:
        self._by_topic = {service.topic: service for service in services}

    def send(self, *messages: Message) -> Iterator[Message]:
        """Yields these and all that they cause, each once its service, if any, has handled it."""
        waiting = deque(messages)
        while waiting:
            message = waiting.popleft()
            if service := self._by_topic.get(message.topic):
                # Through its bytes, as on a topic: no two services may share an array.
                message = service.decode(message.encode())
                waiting += service.handle(message)
            yield message
