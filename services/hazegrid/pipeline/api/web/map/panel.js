// The side panel for one hour: the chosen cell, the chosen district, or else the whole map.
import { readingsAge } from "../common/age.js";
import { address } from "../common/api.js";
import { chart } from "../common/chart.js";
import { $, html, notice, show } from "../common/dom.js";
import { hoursAfter, provenance } from "../common/forecast.js";
import { number, t } from "../common/i18n.js";
import { colour } from "../common/levels.js";
import { stationName } from "../common/stations.js";
import { forecastLabel, interval, originLabel, sensitiveGroups, verdict } from "../common/verdict.js";
import { showAlerts } from "./alerts.js";
import { overview } from "./overview.js";
import { shares } from "./shares.js";
import { sources } from "./sources.js";
import { inFull } from "./tiles.js";

const INDEX_WORDS = {
  hour: (values) => t("This hour’s index, from PM2.5 alone: {index} ({level}).", values),
  nowcast: (values) => t("NowCast index, from PM2.5 alone: {index} ({level}).", values),
  "24-hours": (values) => t("The 24-hour index, from PM2.5 alone: {index} ({level}).", values),
};

export function showPanel(view, actions) {
  const { region, deployment, chosen, district, isNow, isForecast, scale, metadata, dates } = view;
  const label = isForecast
    ? forecastLabel(deployment, region)
    : originLabel(deployment, region) || (!isNow && t("Past hour"));
  $("cell").hidden = chosen === null;
  $("overview").hidden = chosen !== null;
  $("close").hidden = chosen === null && !district;
  showAlerts(view, actions);
  showNotices(view);
  if (chosen !== null) return showCell(view, label, actions);
  const [summary, place] = [view.districtSummary ?? view.summary, district?.name ?? region.title];
  const typical = {
    forecast: isForecast,
    pm25: summary.typical,
    stale: summary.staleShare > 0.5,
    byCamera: summary.cameraShare > 0.5,
    ...summary.typicalDispute,
  };
  show($("title"), isForecast ? t("Forecast for {place}", { place }) : t("Typical air in {place}", { place }));
  show($("verdict"), summary.total ? verdict(typical, scale, label, deployment) : blank(view));
  show(
    $("overview"),
    summary.total > 0 && overview(summary, { ...view, onChoose: actions.choose }),
    isForecast && metadata && provenance(metadata, dates),
  );
}

function blank({ metadata, isNow, isForecast, region }) {
  const why = isForecast
    ? t("No forecast to show")
    : metadata
      ? t("No estimate here")
      : isNow && region.latest
        ? t("Loading…")
        : t("No map to show");
  return html("div", { class: "verdict stale" }, html("p", { class: "level" }, why));
}

function coordinates({ grid, chosen }) {
  const { lat, lon } = grid.placeOf(chosen);
  const degrees = (value) => number(Math.abs(value), 3);
  return `${degrees(lat)}° ${lat < 0 ? "S" : "N"}, ${degrees(lon)}° ${lon < 0 ? "W" : "E"}`;
}

const districtAt = ({ districts, chosen }) => districts.find(({ cells }) => cells.includes(chosen));

// Names the chosen cell by its nearest reporting station or, if that has only an id, by its district.
export function placeName(view) {
  const { chosen, grid, sites, nearest } = view;
  const [site, km] = [sites[nearest.which[chosen]], nearest.km[chosen]];
  const district = !site?.name && districtAt(view);
  if (district) return t("A place in {district}", { district: district.name });
  if (!site) return coordinates(view);
  const values = { station: stationName(site), km: Math.round(km) || number(km, 1) };
  return km < grid.cellKm ? t("By {station}", values) : t("{km} km from {station}", values);
}

function showCell(view, label, actions) {
  const { chosen, estimates, scale, grid, region, deployment } = view;
  const air = estimates[chosen] && inFull(estimates[chosen]);
  show($("title"), placeName(view));
  show($("verdict"), air ? verdict(air, scale, label, deployment) : blank(view));
  const isCurrent = air && !air.stale;
  show(
    $("outlook"),
    isCurrent && [sensitiveGroups(scale), interval(air, scale)],
    isCurrent && air.forecast && levelChances(air, scale),
    air?.forecast && provenance(view.metadata, view.dates),
  );
  show($("sources"), air && !air.forecast && sources(air));
  const district = districtAt(view);
  const phonePage = address("phone", { region: region.name, ...grid.placeOf(chosen) });
  show(
    $("facts"),
    [
      ...(air && !air.forecast ? facts(air, view) : []),
      t("A {km} km cell at {position}.", { km: grid.cellKm, position: coordinates(view) }),
      district && t("District: {name}.", district),
      !region.retired && html("a", { href: phonePage }, t("Best hours and warnings for this place")),
    ].map((fact) => fact && html("li", {}, fact)),
  );
  showChart(air, view, actions);
}

// The probabilities apply only to the scale that was asked for.
const levelChances = (air, scale) =>
  air.scale === scale.name && [
    html("h2", {}, t("Chance of each level")),
    shares(scale.levels.map(({ name }, level) => [name, air.level_probabilities[level], colour(scale, level)])),
  ];

function evidenceWords({ measured, lag }, { deployment, isNow, time }) {
  if (measured) return t("Measured by a station in this cell.");
  if (deployment.live && isNow) return t("Estimated from {readings}.", { readings: readingsAge(time, lag) });
  return lag < 0.5
    ? t("Estimated from readings of this hour.")
    : t("Estimated from readings from {hours} h earlier.", { hours: Math.round(lag) });
}

function facts(air, view) {
  const { time, scale, point, chosen } = view;
  // The point's answer comes from history, which may lag the stream.
  const matches =
    point?.cell === chosen &&
    Date.parse(point.time) === time &&
    point.scale === scale.name &&
    point.pm25 === air.pm25 &&
    !air.stale &&
    !air.dispute;
  return [
    evidenceWords(air, view),
    matches &&
      point.sub_index !== null &&
      INDEX_WORDS[point.sub_index_basis]({
        index: point.sub_index,
        level: scale.levels[point.sub_index_level - 1].name,
      }),
  ];
}

function showChart(air, view, actions) {
  const { chosen, past, future, time, latest, scale, dates, deployment, region } = view;
  const say = (words) => show($("chart"), html("p", { class: "quiet" }, words));
  if (past?.cell !== chosen) return say(t("Loading…"));
  if (past.problem) return say(t("No chart: {reason}.", { reason: past.problem }));
  const ahead =
    past.end === latest && future?.cell === chosen
      ? hoursAfter(latest, future.point, deployment, region).filter(({ stale }) => !stale)
      : [];
  const hours = [...past.hours, ...ahead]
    .filter((hour) => !air || hour.time !== time)
    .concat(air ? { ...air, time } : [])
    .sort((a, b) => a.time - b.time);
  const period = { start: Math.max(past.start, hours[0]?.time ?? 0), end: ahead.at(-1)?.time ?? past.end };
  show($("chart"), chart(hours, { ...period, marked: time, scale, dates, deployment, onPick: actions.go }));
}

export const originNotices = ({ region, deployment }) => [
  region.retired && notice(t("This map is retired. It shows only past hours."), "warning"),
  region.simulated && notice(t("A simulated city. None of this is real air.")),
  !deployment.live && !region.simulated && notice(t("A replay of past records, not today’s air.")),
];

function showNotices(view) {
  const { region, metadata, summary, isForecast } = view;
  const warning = (text) => notice(text, "warning");
  show(
    $("notices"),
    !region.retired &&
      summary.staleShare > 0 &&
      warning(
        isForecast
          ? t("Hatched cells have no current forecast: the readings that it starts from are too old. That does not mean that the air will be clean.")
          : t("Hatched cells have no current data: the readings near them are too old. That does not mean that the air is clean."),
      ),
    summary.disputed.length > 0 &&
      warning(t("Dotted cells are disputed: their readings may be real, or may come from a fault. Choose one to see why.")),
    metadata &&
      !metadata.validated &&
      warning(t("The ranges are unvalidated: they have not yet been tested against the stations’ readings.")),
    metadata?.method === "prior" &&
      notice(t("The model is not trained yet, so the map only interpolates between stations, and its ranges are wide.")),
    originNotices(view),
    metadata?.provisional && notice(t("This hour has not ended, so its values are a short forecast.")),
  );
}
