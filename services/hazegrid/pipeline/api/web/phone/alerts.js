// The city's standing alerts, the worst first. A long list is folded.
import { presentTime } from "../common/age.js";
import { alertNotice, failureNotice, worstFirst } from "../common/alerts.js";
import { now } from "../common/api.js";
import { $, show } from "../common/dom.js";
import { span } from "../common/format.js";
import { t, tn } from "../common/i18n.js";
import { originLabel } from "../common/verdict.js";

const UNFOLDED = 4;

export function showAlerts(poll, { deployment, region }, dates) {
  const { answer = [], fetched, failure } = poll.state;
  const view = { dates, present: presentTime(deployment, Date.parse(region.latest)) };
  const notices = worstFirst(answer).map((alert) => alertNotice(alert, view));
  const folded = notices.splice(UNFOLDED);
  if (failure && !poll.isAbsent) notices.unshift(failureNotice());
  $("alerts").hidden = !notices.length;
  if (!notices.length) return;
  const age = fetched && !poll.isCurrent && t("Checked {age} ago", { age: span(now() - fetched) });
  show($("alerts-title"), t("Alerts in {city}", { city: region.title }));
  show($("alerts-note"), [originLabel(deployment, region), age].filter(Boolean).join(" · "));
  show($("first-alerts"), notices);
  $("more-alerts").hidden = !folded.length;
  show($("more-alerts-title"), tn("{count} more alert", "{count} more alerts", folded.length));
  show($("other-alerts"), folded);
}
