// The next two days at the phone's place: the best hours to go outside, and a chart.
import { chart } from "../common/chart.js";
import { html, notice } from "../common/dom.js";
import { hoursAfter, isStale, provenance } from "../common/forecast.js";
import { amount, range } from "../common/format.js";
import { t } from "../common/i18n.js";
import { levelOf, paint } from "../common/levels.js";
import { causeOf } from "./failures.js";

// On every national scale, the third level is the first at which some people should take care.
const SENSITIVE_LEVEL = 2;

const warning = (text) => html("ul", {}, notice(text, "warning"));

// `poll` asks /v1/forecast. `air` is the estimate for the newest map's hour, and `present` is the
// time now, or the replay's.
export function outlook(poll, { air, present, scale, dates, deployment, region }) {
  const { answer: point, failure } = poll.state;
  if (poll.isAbsent) return warning(t("There is no forecast for this place at the moment."));
  if (!point) return failure && warning(t("No forecast: {reason}.", causeOf(failure)));
  if (isStale(point, deployment, region))
    return warning(
      t("The forecast is out of date, so it cannot say when to go outside. That does not mean that the air will be clean."),
    );
  const latest = Date.parse(air.time);
  const hours = hoursAfter(latest, point, deployment, region);
  const days = [0, 1].map((ahead) => {
    const best = point.best_hours.find(({ start }) => dates.daysBetween(present, start) === ahead);
    return best && { ...best, start: Date.parse(best.start), end: Date.parse(best.end) };
  });
  const spans = days.filter((best) => best?.stands_out && best.end > present);
  const period = { start: hours[0]?.time, end: hours.at(-1)?.time };
  return [
    point.overtaken &&
      warning(t("The air now is worse than this forecast expected. Go by the value above for now.")),
    point.disputed &&
      warning(
        t("This forecast starts from a disputed estimate, which may come from a faulty sensor. Plan for the top of its range."),
      ),
    html(
      "ul",
      { class: "days" },
      days.map((best, ahead) => day(best, ahead, { present, scale, dates, point })),
    ),
    chart(hours, { ...period, spans, scale, dates, deployment }),
    provenance(point, dates),
  ];
}

function day(best, ahead, { present, scale, dates, point }) {
  const row = (outlook, ...rest) => {
    // Translators: {outlook} is a short phrase, such as "best 14:00–16:00" or "no forecast yet".
    const title = ahead ? t("Tomorrow: {outlook}", { outlook }) : t("Today: {outlook}", { outlook });
    return html("li", {}, html("h3", {}, title), rest);
  };
  if (!best && ahead) return row(t("no forecast yet"));
  if (!best && point.overtaken) return row(t("no hours to recommend"));
  if (!best) return row(t("too late to choose"), html("p", {}, t("The daytime hours are over.")));
  // This happens only to an answer that was kept from an earlier hour.
  if (best.end <= present) return row(t("the best hours have passed"));

  const level = levelOf(scale, best.pm25);
  const { name } = scale.levels[level];
  const tag = point.disputed ? t("{level}?", { level: name }) : name;
  const hours = { start: dates.clock(best.start), end: dates.clock(best.end) };
  const values = {
    value: amount(best.pm25, scale),
    range: html("span", { class: "range" }, range(best, scale)),
  };
  return row(
    best.stands_out ? t("best {start}–{end}", hours) : t("no hours stand out"),
    html(
      "p",
      {},
      html("span", { class: "tag", style: paint(scale, level) }, tag),
      " ",
      best.stands_out
        ? t("About {value} µg/m³, 90% likely {range}.", values)
        : t("At best about {value} µg/m³, 90% likely {range}.", values),
    ),
    caution(scale, level),
  );
}

// Returns the advice for a day whose best hours are at this level, if they call for any.
function caution(scale, level) {
  const { everyone, sensitive } = scale.levels[level].advice;
  const line = (lead, advice) => html("p", {}, html("b", {}, lead), " ", advice);
  // Only its advice tells which levels of a city's own scale are unhealthy.
  if (scale.name.startsWith("custom-"))
    return [
      level > 0 && line(t("Even in the best hours:"), everyone),
      level > 0 && sensitive !== everyone && line(t("Sensitive groups:"), sensitive),
    ];
  if (level < SENSITIVE_LEVEL) return null;
  return level === SENSITIVE_LEVEL
    ? line(t("Even the best hours are likely to be unhealthy for sensitive groups."), sensitive)
    : line(t("Even the best hours are likely to be unhealthy."), everyone);
}
