// Shows how fresh each live feed is, and which rows its last poll skipped.
import { now } from "../common/api.js";
import { $, html, show } from "../common/dom.js";
import { span } from "../common/format.js";
import { number, t } from "../common/i18n.js";
import { english, facts } from "./table.js";

const ago = (time) => (time ? t("{age} ago", { age: span(now() - Date.parse(time)) }) : t("Never"));

// The reasons stay as the codes that the manual and the metrics use.
function feed({ name, newest, succeeded, failure, left_out: leftOut }) {
  const skipped = Object.entries(leftOut).map(([reason, rows]) =>
    html("div", {}, english(reason), `: ${number(rows)}`),
  );
  return [
    html("h3", {}, english(name)),
    facts([
      [t("Last reading"), newest && ago(newest)],
      [t("Last fetched"), ago(succeeded)],
      [t("Why it is failing"), failure && english(failure)],
      [t("Records skipped"), skipped.length > 0 && skipped],
    ]),
  ];
}

export function showFeeds(feeds) {
  $("feeds").hidden = feeds.length === 0;
  show($("feed-list"), feeds.map(feed));
}
