// Fetches the stations, and describes the state of each.
import { get } from "./api.js";
import { capital } from "./format.js";

export const stationName = ({ name, station_id }) => name || station_id;
export const isInService = ({ status }) => status !== "retired";

// A large network is fetched less often, to spare the connection and the server's rate limit.
const REFRESH_A_STATION = 6; // milliseconds, so a minute for 10,000 stations
export const refreshGap = (stations) => stations.length * REFRESH_A_STATION;

export async function allStations(region) {
  const stations = [];
  for (let after; after !== null; ) {
    const page = await get("v1/stations", { region, after });
    stations.push(...page.stations);
    after = page.next;
  }
  return stations;
}

const FLAG_NAMES = { sentinel: "Error code", channels: "Channels differ", "not-hourly": "Not hourly" };
export const flagName = (flag) => FLAG_NAMES[flag] ?? capital(flag);

// Returns null for a station that is in normal use. `mark` is a CSS class.
export function stateOf({ status, flag, disputed, flagged_hours }) {
  if (status === "retired")
    return { name: "Retired", mark: "muted", why: "its readings are refused" };
  if (status === "muted")
    return { name: "Muted", mark: "muted", why: "an operator keeps it off the map" };
  if (flag === "silent") return { name: "Silent", mark: "flagged", why: "it has no recent reading" };
  if (flag) {
    const cause = flagged_hours.find((each) => each.flag === flag)?.cause;
    return { name: flagName(flag), mark: "flagged", why: cause ? `left out for ${cause}` : "left out" };
  }
  return disputed
    ? { name: "Disputed", mark: "doubted", why: "its reading may be real, or may come from a fault" }
    : null;
}
