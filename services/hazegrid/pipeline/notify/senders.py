"""Starts the threads that send notices and pushes, and tells them of new maps and subscriptions."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from hazegrid.messages.progress import Stored, Subscribed, decode_progress
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.notify.channels import channels_of
from hazegrid.pipeline.notify.notices import STEP_SECONDS, NoticeSender
from hazegrid.pipeline.notify.push_client import PushClient
from hazegrid.pipeline.notify.pushes import PushSender
from hazegrid.runtime.bus import Bus, Envelope
from hazegrid.runtime.periodic import every
from hazegrid.runtime.settings import Settings
from hazegrid.storage.push_key import push_key
from hazegrid.storage.store import Store


@contextmanager
def sending(
    settings: Settings, bus: Bus, store: Store, owns: Callable[[str], bool] = lambda region: True
) -> Iterator[None]:
    """Sends the notices and pushes of the regions that this process `owns`, until the block ends.

    Raises `UserError` if an address cannot be used. The messages that it follows only make it look
    sooner, so none is lost with them.
    """
    with ExitStack() as stack:
        notices = NoticeSender(store, channels_of(settings), owns, settings.public_url)
        stack.enter_context(notices.running())
        if settings.push:
            client = PushClient(push_key(store), settings.public_url, settings.push_hosts)
            pushes = PushSender(store, stack.enter_context(client), owns)
            bus.follow(Topic.PROGRESS, lambda envelope: _on_progress(pushes, envelope))
            stack.enter_context(every(STEP_SECONDS, "pushing", pushes.step))
        yield


def _on_progress(pushes: PushSender, envelope: Envelope) -> None:
    match decode_progress(envelope.value):
        case Stored(region=region):
            pushes.on_map(region)
        case Subscribed(shard=shard):
            pushes.on_subscribed(shard)
