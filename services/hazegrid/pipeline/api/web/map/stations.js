// Finds the stations that reported in an hour, and fills the list of stations to choose from.
import { $, html, show } from "../common/dom.js";
import { stateOf, stationName } from "../common/stations.js";
import { HOUR } from "../common/format.js";

const NAME_ORDER = new Intl.Collator("en", { numeric: true });

// Once an hour's readings are in, a reference counts only if its cell was measured.
export function reporting(stations, { region, grid, time, latest, estimates }) {
  const maxAge = region.stale_after_hours * HOUR;
  const isSettled = latest - time > maxAge;
  return stations.filter(({ kind, lat, lon, time: last, status }) => {
    const own = estimates[grid.cellAt(lat, lon)];
    return isSettled && kind === "reference" && own
      ? own.measured
      : time - Date.parse(last) <= maxAge && (isSettled || status === "active");
  });
}

export function listStations(stations, grid, chosen) {
  const inside = stations.filter(({ lat, lon }) => grid.cellAt(lat, lon) !== null);
  const option = (station) =>
    html(
      "option",
      { value: grid.cellAt(station.lat, station.lon) },
      stationName(station),
      stateOf(station) && ` (${stateOf(station).name.toLowerCase()})`,
    );
  const byName = (a, b) => NAME_ORDER.compare(stationName(a), stationName(b));
  show($("stations"), html("option", { value: "" }, "A station…"), inside.sort(byName).map(option));
  showChosenStation(chosen);
}

export function showChosenStation(chosen) {
  const { options, value } = $("stations");
  if (value === String(chosen)) return;
  const index = [...options].findIndex((each) => each.value === String(chosen));
  $("stations").selectedIndex = Math.max(index, 0);
}
