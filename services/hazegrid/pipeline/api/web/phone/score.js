// The phone's points, what the checks made of its contributions, and why it may be earning none.
import { $, html, notice, show } from "../common/dom.js";
import { REPORTS, calendar, sentences } from "../common/format.js";
import { t, tn } from "../common/i18n.js";
import { ifEnglish } from "./failures.js";

const dates = calendar();

const CHECKS = {
  waiting: t("It is waiting to be checked."),
  agreed: t("It agreed with the stations or with trusted phones nearby."),
  teaches: t("A station nearby measured that hour, so it can teach the photo model."),
  disagreed: t("It did not agree with the stations."),
  unconfirmed: t("Neither the stations nor trusted phones confirmed it. It may still be true."),
  "no-estimate": t("The model could not read it, and no station nearby measured that hour."),
  outdone: t("It passed the check, but only your best contribution of an hour earns points."),
  paused: t("It passed the check, but your points were paused."),
  late: t("It came too late to earn points."),
  unchecked: t("It could not be checked: that hour had no readings, or too many contributions."),
};

const PAUSES = {
  "photos-disagreed": t("Your points are paused, as your photos disagreed with the stations."),
  "copy-or-travel": t("Your points are paused, as this phone sent another’s picture or seemed to move too fast."),
  blocked: t("Your points are paused, as whoever runs this map blocked this phone."),
  "low-trust": t("Your points are paused, as the map’s trust in this phone is low."),
};

const inPoints = (points) => tn("{count} point", "{count} points", points);

const pauseWords = ({ code, reason, until }) =>
  sentences(
    PAUSES[code] ?? ifEnglish(reason),
    until
      ? t("They start again by about {time}, or sooner if what you send agrees with the stations.", {
          time: dates.moment(until),
        })
      : t("Ask whoever runs this map."),
  );

function checkItem({ time, type, code, reason, points }) {
  const name = type === "photo" ? t("Photo") : REPORTS[type];
  const heading = [name, dates.moment(time), code !== "waiting" && inPoints(points)];
  return html(
    "li",
    {},
    html("b", {}, heading.filter(Boolean).join(" · ")),
    html("p", {}, CHECKS[code] ?? ifEnglish(reason)),
  );
}

// Takes the answer of `v1/devices/me`.
export function showScore({ points = 0, photos = 0, reports = 0, pauses = [], checks = [], reports_ignored }) {
  show(
    $("score"),
    html("b", {}, inPoints(points)),
    [" · ", tn("{count} photo", "{count} photos", photos)],
    [" · ", tn("{count} report", "{count} reports", reports)],
  );
  show(
    $("pauses"),
    pauses.map((pause) => notice(pauseWords(pause), "warning")),
    reports_ignored &&
      notice(t("Your reports do not count towards events for now, as the map’s trust in this phone is low. Trust returns with time.")),
  );
  $("checked").hidden = !checks.length;
  show($("checks"), checks.map(checkItem));
}
