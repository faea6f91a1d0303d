"""The message handler of `notify`, which sends nothing itself, so that no address can stall it."""

from hazegrid.domain.region import is_region_name
from hazegrid.messages.public import Alert, Message
from hazegrid.pipeline.notify.outbox import Notice, newly_added, update_outbox
from hazegrid.runtime.service import Service


class Notifier(Service[Alert]):
    """Adds each live alert to its region's outbox, which is durable before the offset is."""

    name = "notify"

    def decode(self, raw: bytes) -> Alert:
        return Alert.model_validate_json(raw)

    def handle(self, message: Alert) -> list[Message]:
        if message.live:
            notice = Notice(alert=message)
            # Checked here, where a bad alert is parked. In the outbox it would block the others.
            if not (is_region_name(message.region) and notice.issued_by):
                raise ValueError("the alert names no region")
            update_outbox(self.store, message.region, lambda outbox: outbox.add(notice))
            newly_added(self.store).add(message.region)
        return []
