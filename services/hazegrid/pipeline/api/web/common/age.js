// Works out the age of a map's readings by the clock, so that an old map never looks current.
import { now } from "./api.js";
import { HOUR, MINUTE, span } from "./format.js";
import { t } from "./i18n.js";

// The whole hours by which the map of `time` lags the clock. A replay keeps its own time.
export const hoursBehind = (deployment, time) =>
  deployment.live ? Math.max(Math.floor((now() - time) / HOUR), 0) : 0;

// Returns `stale` and `byCamera` for an estimate whose readings are `lag` hours older than its map,
// which is `behind` hours old. A camera stands in for silent stations only in its own hour.
export function freshness({ stale }, lag, behind, region) {
  const isOld = lag + behind > region.stale_after_hours;
  const isStale = Boolean(stale || (isOld && behind > 0));
  return { stale: isStale, byCamera: isOld && !isStale };
}

// The time now or, in a replay, the hour of its newest map.
export const presentTime = (deployment, latest) => (deployment.live ? now() : latest);

// Describes the readings' age. `lag` is evidence_age_hours. An hourly reading's age is counted from
// the end of its hour.
export function readingsAge(time, lag) {
  const age = now() - (time + (1 - Math.round(lag)) * HOUR);
  return age < MINUTE ? t("readings from this hour") : t("readings {age} old", { age: span(age) });
}
