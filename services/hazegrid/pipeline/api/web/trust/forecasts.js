// Shows the forecasts' track record: their error by lead, their ranges, and their warnings.
import { $, html, show } from "../common/dom.js";
import { percent, sentences } from "../common/format.js";
import { number, t, tn } from "../common/i18n.js";
import { periodLine } from "./days.js";
import { forecastGrade, headlineLead } from "./grades.js";
import { table } from "./table.js";

// Warnings are summed up for the first threshold from this many µg/m³ that had enough rises.
const [BAD_AIR, MIN_RISES] = [35, 20];

export const FORECAST_GRADES = {
  untested: t("Not tested yet"),
  old: t("Not tested lately"),
  short: t("Too few tests to judge"),
  unskilled: t("No better than assuming no change"),
  skilled: t("Better than assuming no change"),
};

const hours = ({ first_lead, last_lead }) => `${first_lead}–${last_lead}`;

// Says how many rises to bad air had no warning, if there were enough to tell.
export function missedRises(record, city) {
  const bad = record.episodes.find(
    ({ above, hits, misses }) => above >= BAD_AIR && hits + misses >= MIN_RISES,
  );
  if (!bad || forecastGrade(record, city) === "short") return null;
  const values = { share: percent(bad.misses / (bad.hits + bad.misses)), threshold: bad.above };
  return t("Forecasts missed {share} of the rises above {threshold} µg/m³.", values);
}

function summary(record, city) {
  const score = headlineLead(record);
  const tests = record.leads.reduce((sum, { forecasts }) => sum + forecasts, 0);
  return [
    html("p", { class: "grade" }, FORECAST_GRADES[forecastGrade(record, city)]),
    html(
      "p",
      { class: "lead" },
      sentences(
        t(
          "Forecasts made {hours} hours ahead were off by {error} µg/m³ on average. Assuming no change was off by {rival}.",
          {
            hours: hours(score),
            error: number(score.error, 1),
            rival: number(score.persistence_error, 1),
          },
        ),
        missedRises(record, city),
      ),
    ),
    periodLine(record, tests),
  ];
}

function errors(leads) {
  const most = Math.max(1, ...leads.flatMap((each) => [each.error, each.persistence_error]));
  const bar = (kind, error) => [
    number(error, 1),
    html("i", { class: `bar ${kind}`, style: { width: `${(100 * error) / most}%` } }),
  ];
  return [
    html("h3", {}, t("Average error, in µg/m³")),
    table(
      [t("Hours ahead"), t("Forecast"), t("Assuming no change"), t("Inside the range")],
      leads.map((each) => [
        hours(each),
        bar("own", each.error),
        bar("rival", each.persistence_error),
        [
          percent(each.inside),
          html("small", {}, tn("{count} test", "{count} tests", each.forecasts)),
        ],
      ]),
    ),
  ];
}

function warnings(episodes) {
  const counted = episodes.filter(({ hits, misses, false_alarms }) => hits + misses + false_alarms);
  return [
    html("h3", {}, t("Warnings of bad air in the next 24 hours")),
    counted.length
      ? table(
          [t("Rise above, in µg/m³"), t("Warned of"), t("Missed"), t("False alarms")],
          counted.map(({ above, hits, misses, false_alarms }) =>
            [above, hits, misses, false_alarms].map((each) => number(each)),
          ),
        )
      : html("p", {}, t("No rise to a worse level was forecast or seen in this period.")),
    html(
      "p",
      { class: "quiet" },
      t(
        "A forecast warns if it gives a rise at least an even chance. Each hour at each station counts, so one episode counts many times.",
      ),
    ),
  ];
}

export function showForecasts(record, city) {
  const isScored = record.leads.length > 0;
  $("forecast-details").hidden = !isScored;
  show(
    $("forecast-record"),
    isScored
      ? summary(record, city)
      : html(
          "p",
          {},
          t("No forecast has been scored yet. That takes two days, and at least two stations."),
        ),
  );
  show($("leads"), isScored && errors(record.leads));
  show($("episodes"), isScored && warnings(record.episodes));
}
