// Fetches the stations, and describes the state of each.
import { get } from "./api.js";
import { t } from "./i18n.js";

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

const FLAG_NAMES = {
  sentinel: t("Error code"),
  stuck: t("Stuck"),
  spike: t("Spike"),
  disagrees: t("Disagrees"),
  channels: t("Channels differ"),
  "not-hourly": t("Not hourly"),
  muted: t("Muted"),
};
export const flagName = (flag) => FLAG_NAMES[flag] ?? flag;

// Returns null for a station that is in normal use. `mark` is a CSS class.
export function stateOf({ status, flag, disputed, flagged_hours }) {
  if (status === "retired")
    return { name: t("Retired"), mark: "muted", why: t("its readings are refused") };
  if (status === "muted")
    return { name: t("Muted"), mark: "muted", why: t("an operator keeps it off the map") };
  if (flag === "silent")
    return { name: t("Silent"), mark: "flagged", why: t("it has no recent reading") };
  if (flag) {
    const cause = flagged_hours?.find((each) => each.flag === flag)?.cause;
    const why = cause ? t("left out for {cause}", { cause: t(cause) }) : t("left out");
    return { name: flagName(flag), mark: "flagged", why };
  }
  if (!disputed) return null;
  const why = t("its reading may be real, or may come from a fault");
  return { name: t("Disputed"), mark: "doubted", why };
}
