"""Words notices and pushes, as plain text in the reader's language.

Every text names the hour that its values are for, so that one which is read late cannot mislead.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from hazegrid.domain.disputes import CAUSE_BY_CODE, REASONS
from hazegrid.domain.places import EVERY
from hazegrid.domain.region import HOUR, Region
from hazegrid.domain.status import FLAG_CAUSES
from hazegrid.domain.subscriptions import Push
from hazegrid.domain.wording import advice_for, disputed_advice, level_name
from hazegrid.i18n.translator import Translator
from hazegrid.messages.public import Alert, LatestAir

Air = Alert | LatestAir | Push


class Text(NamedTuple):
    """A title of one line, and a body."""

    title: str
    body: str


class Wording:
    """Writes the texts about one region, in one language."""

    def __init__(self, region: Region, words: Translator) -> None:
        self._region, self.words, self._scale = region, words, region.scale_details()

    def notice(self, alert: Alert, late: bool, superseded: bool, link: str | None) -> Text:
        """Words an alert. It is `superseded` if a later one about the same thing is on its way."""
        words = self.words
        title, *lines = self._of_station(alert) if alert.station_id else self._of_air(alert)
        if superseded:
            title = words.t("Out of date: {title}", title=title)
            lines.insert(0, words.t("This has changed since, and a later notice follows."))
        elif late:
            title = words.t("Delayed: {title}", title=title)
            lines.insert(0, words.t("This notice was delayed, so it may no longer hold."))
        if link:
            lines.append(words.t("See the map: {link}", link=link))
        return self._text(title, [*lines, words.t("Notice {id}", id=alert.id)])

    def test_notice(self, notice_id: str) -> Text:
        words = self.words
        title = words.t("{city}: a test of air-quality notices", city=self._region.shown_name)
        body = words.t("This is only a test. It says nothing about the air.")
        return self._text(title, [body, words.t("Notice {id}", id=notice_id)])

    def push(self, push: Push, above: float) -> Text:
        words, city = self.words, self._region.shown_name
        lines = [self._hour(push)]
        if push.change == "raised":
            level = self._level(push.pm25)
            title = words.t("{city}: the air at your place is “{level}”", city=city, level=level)
            if cause := CAUSE_BY_CODE[push.dispute]:
                title = words.t("In doubt: {title}", title=title)
                lines.append(words.t(REASONS[cause]))
        elif push.change == "cleared":
            title = words.t(
                "{city}: PM2.5 at your place is back under {above} µg/m³", city=city, above=above
            )
        else:
            title = words.t("{city}: the warning for your place is withdrawn", city=city)
            lines.insert(0, words.t("The estimate behind the warning has been revised."))
        return self._text(title, [*lines, *self._advice(push, bool(push.dispute))])

    def _of_air(self, alert: Alert) -> Iterator[str]:
        """Yields the title, and then the lines of the body."""
        words = self.words
        title, air = self._title(alert), alert.latest or alert
        yield words.t("In doubt: {title}", title=title) if air.disputed else title
        if alert.withdrawn:
            # Its values need not be those of the air now, so they come with no level or advice.
            if alert.withdrawn == "removed":
                yield words.t("The operator has removed this alert.")
            else:
                yield words.t("The readings that raised this alert have been corrected.")
            yield words.t("This does not mean that the air is clean now.")
            return
        if alert.district:
            yield words.t(
                "The values are the mean over the district of {name}.", name=alert.district
            )
        if alert.chance is not None:
            yield from self._forecast(alert, alert.chance)
        elif alert.hours > 1:
            yield words.t(
                "In the 24 hours up to {time}, mean PM2.5 was {value} µg/m³ (“{level}”), and "
                "likely between {low} and {high}.",
                **self._values(alert, alert.time + HOUR),
            )
        else:
            yield self._hour(alert)
            if alert.latest:
                yield self._hour(alert.latest)
        if air.disputed:
            yield words.t("The estimate may rest on a faulty sensor.")
        if alert.chance is not None:
            yield words.t("The advice for that hour is as follows.")
        if alert.hours > 1:
            yield words.t("The air now may be better or worse than this mean.")
        else:
            yield from self._advice(air, air.disputed)

    def _title(self, alert: Alert) -> str:
        words, raised = self.words, alert.state == "raised"
        about: dict[str, str | float] = {
            "city": self._region.shown_name,
            "place": alert.place,
            "above": alert.above,
        }
        if alert.withdrawn:
            return words.t("{city}, {place}: the alert for {above} µg/m³ is withdrawn", **about)
        if alert.chance is not None and raised:
            return words.t("{city}, {place}: PM2.5 may go over {above} µg/m³ within a day", **about)
        if alert.chance is not None:
            return words.t("{city}, {place}: PM2.5 is now unlikely to pass {above} µg/m³", **about)
        if alert.hours > 1 and raised:
            return words.t("{city}, {place}: the 24-hour mean is over {above} µg/m³", **about)
        if alert.hours > 1:
            return words.t("{city}, {place}: the 24-hour mean is back under {above} µg/m³", **about)
        if raised:
            return words.t("{city}, {place}: PM2.5 is over {above} µg/m³", **about)
        return words.t("{city}, {place}: PM2.5 is back under {above} µg/m³", **about)

    def _forecast(self, alert: Alert, chance: float) -> Iterator[str]:
        yield self.words.t(
            "The chance of passing {above} µg/m³ in the 24 hours from {time} is {percent}%.",
            above=alert.above,
            time=self._moment(alert.time + HOUR),
            percent=round(chance * 100),
        )
        yield self.words.t(
            "The worst hour is forecast to start at {time}, with {value} µg/m³ (“{level}”), and "
            "likely between {low} and {high}.",
            **self._values(alert, alert.peak_time or alert.time),
        )

    def _of_station(self, alert: Alert) -> Iterator[str]:
        """Yields the title, and then the lines of the body."""
        words = self.words
        if alert.station_id == EVERY:
            yield self._title_for_stations(alert)
            yield words.t("The stations are {names}.", names=alert.place)
        else:
            yield self._title_for_station(alert)
            yield words.t("The station's id is {id}.", id=alert.station_id or "")
        if alert.withdrawn:
            yield words.t("The operator has muted or retired the station, or removed its alert.")
        elif alert.state == "raised":
            yield words.t("The fault began in the hour from {time}.", time=self._moment(alert.time))
            if alert.fault and alert.fault != "silent":
                yield words.t("The cause is {cause}.", cause=words.t(FLAG_CAUSES[alert.fault]))

    def _title_for_station(self, alert: Alert) -> str:
        words, about = self.words, {"city": self._region.shown_name, "station": alert.place}
        if alert.withdrawn:
            return words.t("{city}: the alert for the station {station} is withdrawn", **about)
        if alert.state == "cleared":
            return words.t("{city}: the station {station} works again", **about)
        if alert.fault == "silent":
            return words.t("{city}: the station {station} has gone silent", **about)
        return words.t("{city}: the station {station} is left out of the map", **about)

    def _title_for_stations(self, alert: Alert) -> str:
        words, city = self.words, self._region.shown_name
        if alert.withdrawn:
            return words.t("{city}: the alert for many stations is withdrawn", city=city)
        if alert.state == "cleared":
            return words.t("{city}: most of the stations that failed work again", city=city)
        return words.t("{city}: many stations have failed together", city=city)

    def _hour(self, air: Air) -> str:
        return self.words.t(
            "In the hour from {time}, PM2.5 was {value} µg/m³ (“{level}”), and likely between "
            "{low} and {high}.",
            **self._values(air, air.time),
        )

    def _values(self, air: Air, time: datetime) -> dict[str, str | float]:
        value, low, high = map(self._scale.shown, (air.pm25, air.low, air.high))
        level = self._level(air.pm25)
        return {
            "time": self._moment(time),
            "value": value,
            "level": level,
            "low": low,
            "high": high,
        }

    def _advice(self, air: Air, disputed: bool) -> Iterator[str]:
        scale, words = self._scale, self.words
        level, worst = scale.level([air.pm25, air.high]).tolist()
        if disputed:
            advice = disputed_advice(scale, level, worst, words)
        else:
            advice = advice_for(scale, level, words)
        yield advice.everyone
        if advice.sensitive != advice.everyone:
            groups = words.t(scale.sensitive_groups)
            yield words.t("{groups}: {advice}", groups=groups, advice=advice.sensitive)

    def _level(self, pm25: float) -> str:
        return level_name(self._scale, int(self._scale.level(pm25)), self.words)

    def _moment(self, time: datetime) -> str:
        return self.words.moment(time, self._region.zone)

    def _text(self, title: str, lines: list[str]) -> Text:
        """Joins the lines. A line break in a name is removed, so that it cannot forge a line."""
        if self._region.simulated:
            title = self.words.t("Simulated: {title}", title=title)
            lines = [self.words.t("This city is simulated, and these values are not real."), *lines]
        if self.words.is_model_made:
            lines = [*lines, self.words.t("Translated by a language model.")]
        title, *lines = (" ".join(line.splitlines()) for line in (title, *lines))
        return Text(title, "\n".join(lines))
