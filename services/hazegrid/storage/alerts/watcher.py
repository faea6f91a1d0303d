"""The standing alerts of one kind, and the messages that raise, amend and end them."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel

from hazegrid.domain.region import EPOCH, HOUR, STALE_AFTER_HOURS
from hazegrid.messages.public import Alert
from hazegrid.storage.alerts.log import StandingAlerts, alert_id

MAX_ID_SEQUENCE = 999_999  # the sequence number in an alert's id has six digits
RECENT = STALE_AFTER_HOURS * HOUR

Fields = Mapping[str, Any]  # some of an `Alert`'s


class Basis(BaseModel):
    """The evidence on which an alert's hour was last seen to be over the threshold."""

    provisional: bool
    age: float  # in hours


class Standing(BaseModel):
    """An alert that has not ended."""

    alert: Alert  # the latest message about it
    told: bool  # it was raised live, so people must also hear of its end
    site: str = ""  # that of its `Watch`
    # These two are for an alert on the map. `basis` is None once its hour is no longer over.
    basis: Basis | None = None
    corrected: bool = False  # a correction is why the hour is no longer over
    members: list[str] = []  # for an alert on stations, the ids of those that failed


class Watcher(BaseModel):
    """The part of a service's state that all kinds of alert share.

    An alert's id is `TIME-SEQUENCE-CODE`, where the time and sequence are those of the check that
    gave it. Ids only ever increase, so a client can resume from one. A check may therefore give
    only one message for each code.
    """

    newest: datetime = EPOCH  # the newest hour that has been checked
    id_time: datetime = EPOCH  # the same, unless the region's clock was set back
    id_sequence: int = 0  # the number of checks since `id_time` last rose
    raised: dict[str, Standing] = {}  # by code

    def standing(self) -> StandingAlerts:
        alerts = (each.alert for each in self.raised.values())
        return StandingAlerts.of(alerts, self.id_time, self.id_sequence)

    @property
    def check_id(self) -> str:
        """What the ids of the current check's alerts begin with."""
        return alert_id(self.id_time, self.id_sequence, "")

    def begin_check(self, newest: datetime) -> None:
        self.newest = newest
        if newest > self.id_time:
            self.id_time, self.id_sequence = newest, 0
        elif self.id_sequence == MAX_ID_SEQUENCE:
            self.id_time, self.id_sequence = self.id_time + timedelta(minutes=1), 0
        self.id_sequence += 1

    def is_news(self, code: str, live: bool) -> bool:
        """Whether a crossing would need a message. One raised in a warm-up does again when live."""
        return code not in self.raised or (live and not self.raised[code].told)

    def raise_alert(self, code: str, fields: Fields, live: bool, **kept: Any) -> Alert:
        """Raises an alert, or amends the standing one. People are told of an alert only once.

        `kept` holds fields of its `Standing`.
        """
        before, tell = self.raised.get(code), live and self.is_news(code, live)
        alert = self._message(code, {**fields, "state": "raised", "live": tell})
        self.raised[code] = Standing(alert=alert, told=tell or bool(before and before.told), **kept)
        return alert

    def end_alert(self, code: str, changes: Fields) -> Alert:
        """Ends a standing alert. Its message has the standing one's fields, with some `changes`."""
        standing = self.raised[code]
        fields = {**dict(standing.alert), **changes, "state": "cleared", "live": standing.told}
        alert = self._message(code, fields)
        del self.raised[code]
        return alert

    def _message(self, code: str, fields: Fields) -> Alert:
        before = self.raised.get(code)
        own = {
            "id": self.check_id + code,
            "replaces": before.alert.id if before else None,
            "issued_at": self.newest if fields["time"] < self.newest - RECENT else None,
        }
        return Alert.model_validate({**fields, **own})
