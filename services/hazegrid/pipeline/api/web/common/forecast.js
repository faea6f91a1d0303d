// Reads the answers of /v1/forecast, and says where a forecast came from.
import { hoursBehind } from "./age.js";
import { address } from "./api.js";
import { html } from "./dom.js";
import { HOUR } from "./format.js";
import { t } from "./i18n.js";

// Returns entry `index` of a forecast's columns, shaped like an estimate. `evidence` has the cell's
// `stale` and `disputed`. A forecast gives no cause for a dispute, so `dispute` is only 0 or 1.
export const forecastAt = ({ pm25, low, high }, index, { stale, disputed }) => ({
  forecast: true,
  pm25: pm25[index],
  low: low[index],
  high: high[index],
  stale,
  dispute: Number(disputed),
});

// Returns how old a forecast's evidence may have been, in the hour `first`, to be current now. An
// answer thus goes stale by the clock when the server cannot be reached.
export const maxEvidenceAge = (deployment, region, first) =>
  (region ?? deployment).stale_after_hours - hoursBehind(deployment, Date.parse(first));

export const isStale = (point, deployment, region) =>
  point.stale || point.evidence_age_hours > maxEvidenceAge(deployment, region, point.time[0]);

// Returns a place's forecast for the hours after `latest`, as that hour's map is the better guide.
export function hoursAfter(latest, point, deployment, region) {
  const evidence = { ...point, stale: isStale(point, deployment, region) };
  return point.time
    .map((time, index) => ({ ...forecastAt(point, index, evidence), time: Date.parse(time) }))
    .filter(({ time }) => time > latest);
}

// A forecast is first issued when its origin ends.
export const issueTime = (origin) => Date.parse(origin) + HOUR;

export function provenance({ region, origin, with_weather, validated }, dates) {
  const time = dates.moment(issueTime(origin));
  return html(
    "p",
    { class: "quiet" },
    with_weather
      ? t("Forecast issued on {time}, with a weather forecast.", { time })
      : t("Forecast issued on {time}, without a weather forecast.", { time }),
    " ",
    validated
      ? t("Its ranges have been tested against the stations’ readings.")
      : t("Its ranges are unvalidated."),
    " ",
    html("a", { href: `${address("trust", { region })}#forecasts` }, t("See the track record")),
  );
}
