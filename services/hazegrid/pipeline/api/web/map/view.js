// Gathers, from the visitor's choices and the loaded data, all that the parts that draw need.
import { hoursBehind, presentTime } from "../common/age.js";
import { isOnForecast, worstFirst } from "../common/alerts.js";
import { HOUR } from "../common/format.js";
import { summarise } from "./overview.js";

export function viewOf(site, chosen, { live, other, means, curve, districts, cell, points, shownTime }) {
  const { deployment, region, grid } = site;
  const { timeline, period, district } = chosen;
  const [{ days }, { latest = null }, time] = [period, timeline, shownTime];
  const tileSet = other?.tileSet ?? live;
  const [isNow, isForecast] = [!days && !other, !days && Boolean(other?.isForecast)];
  const estimates = days ? [] : tileSet.estimates(deployment, region, isNow);
  // A forecast rests on the stations that report now.
  const sites = reporting(points.stations, site, isForecast ? latest : time, latest, estimates);
  const summary = summarise(estimates);
  const isCurrentEvent = ({ start, end }) => isNow || (Date.parse(start) <= time && time < Date.parse(end));
  return {
    ...site,
    scale: chosen.scale(),
    chosen: chosen.cell,
    district,
    districts,

    time,
    days,
    periodQuery: days && period.query,
    isNow,
    isForecast,
    latest,
    present: presentTime(deployment, latest),
    behind: hoursBehind(deployment, latest),
    slider: timeline.span,
    problem: days ? means?.problem : other?.problem,

    metadata: days ? null : tileSet.metadata,
    estimates,
    summary,
    districtSummary: district && summarise(district.cells.map((each) => estimates[each]).filter(Boolean)),
    means: days && means?.days === days ? means.answer : null,
    curve: curve?.district === district?.name && curve?.days === days ? curve : null,
    past: cell.past,
    future: cell.future,
    point: cell.point,

    stations: points.stations,
    hasStations: points.hasStations,
    readings: !days && !isForecast && points.readings?.time === time ? points.readings.byStation : null,
    sites,
    nearest: grid.nearest(sites),
    events: days || isForecast ? [] : points.events.filter(isCurrentEvent),
    // An alert on the map says nothing of a later hour, and neither kind does of an earlier one.
    alerts: worstFirst(points.alerts).filter((each) => isNow || (isForecast && isOnForecast(each))),
    hasAlertsFailed: isNow && points.hasAlertsFailed,
    wanted: points.wanted,
  };
}

// Returns the stations that reported in an hour. Once its readings are in, a reference counts only
// if its cell was measured.
function reporting(stations, { region, grid }, time, latest, estimates) {
  const maxAge = region.stale_after_hours * HOUR;
  const isSettled = latest - time > maxAge;
  // The list of stations lags the map by some seconds, which in a replay are hours.
  const listed = Math.min(time, stations.reduce((newest, each) => Math.max(newest, Date.parse(each.time) || 0), 0));
  return stations.filter(({ kind, lat, lon, time: last, status }) => {
    const own = estimates[grid.cellAt(lat, lon)];
    return isSettled && kind === "reference" && own
      ? own.measured
      : listed - Date.parse(last) <= maxAge && (isSettled || status === "active");
  });
}
