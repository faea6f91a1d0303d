// The line that says what the map is, and how old. It is always on the screen.
import { presentTime, readingsAge } from "../common/age.js";
import { now } from "../common/api.js";
import { $, html, show } from "../common/dom.js";
import { issueTime } from "../common/forecast.js";
import { HOUR, MINUTE, amount, span } from "../common/format.js";
import { t } from "../common/i18n.js";
import { levelOf, paint } from "../common/levels.js";
import { originLabel } from "../common/verdict.js";
import { periodWords } from "./means.js";

const GRACE = 5 * MINUTE; // for a new hour's first map

const joined = (...parts) => parts.filter(Boolean).join(" · ");

// Returns the line's CSS class, and its label.
function state({ deployment, region, time, days, isNow, isForecast, connected, summary, problem }) {
  if (problem) return ["warning", problem];
  const lost = connected === false && t("Connection lost");
  if (time === null) {
    const waiting = region.latest ? t("Loading…") : t("Waiting for the first reading…");
    return lost ? ["warning", lost] : ["past", waiting];
  }
  const origin = originLabel(deployment, region);
  const labelled = (kind, ...words) => [kind, joined(origin, ...words)];
  const isStale = summary.staleShare > 0.5;
  const disputed = summary.typicalDispute && t("Mostly disputed");
  if (isForecast) {
    if (isStale) return labelled("alarm", t("Forecast"), t("Out of date"), lost);
    return labelled(lost || disputed ? "warning" : "forecast", t("Forecast"), lost || disputed);
  }
  if (!isNow) return labelled(lost ? "warning" : "past", days ? t("Mean") : t("Past hour"), lost);
  if (region.retired) return labelled("alarm", t("Retired"));
  if (isStale) return labelled("alarm", t("Out of date"), lost);
  if (lost) return labelled("warning", lost);
  if (deployment.live && now() > time + HOUR + GRACE) return labelled("warning", t("Not updating"));
  if (disputed) return labelled("warning", !origin && t("Live"), disputed);
  return origin ? labelled("past") : ["live", t("Live")];
}

function forecastAge({ deployment, time, latest, metadata, dates }) {
  const hours = Math.ceil((time - presentTime(deployment, latest)) / HOUR);
  const source = deployment.live
    ? metadata && t("issued {time}", { time: dates.relative(issueTime(metadata.origin), now()) })
    : t("not today’s air");
  return joined(hours > 0 && t("{hours} h ahead", { hours }), source);
}

function age({ deployment, time, days, isNow, estimates, chosen, summary, received, connected }) {
  if (time === null || days) return "";
  if (!isNow)
    return deployment.live ? t("began {span} ago", { span: span(now() - time) }) : t("not today’s air");
  const receivedAgo = t("received {span} ago", { span: span(now() - received) });
  if (!deployment.live) return joined(t("not today’s air"), receivedAgo);
  const lag = estimates[chosen]?.lag ?? summary.lag;
  return joined(readingsAge(time, lag), connected === false && receivedAgo);
}

function chosenValue({ estimates, chosen, scale }) {
  const air = estimates[chosen];
  if (!air || air.stale) return null;
  return html("b", { style: paint(scale, levelOf(scale, air.pm25)) }, amount(air.pm25, scale), air.dispute > 0 && "?");
}

export function showStatus(view) {
  const { time, days, dates, isForecast } = view;
  const [kind, words] = state(view);
  $("status").className = kind;
  show($("state"), words);
  show($("hour"), days ? periodWords(days) : time !== null && dates.hour(time));
  show($("age"), view.isLoading ? t("Loading…") : isForecast ? forecastAge(view) : age(view));
  show($("chosen-value"), chosenValue(view));
  $("forecast-badge").hidden = !isForecast;
  show($("forecast-hour"), isForecast && ` · ${dates.moment(time)}`);
}
