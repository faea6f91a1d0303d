// Evidence goes on ageing while nothing arrives, so that an old map cannot pass for a current one.
import { now } from "./api.js";
import { HOUR, MINUTE, span } from "./words.js";

// The whole hours by which the map of `time` lags the clock. A replay keeps its own time.
export const hoursBehind = (deployment, time) =>
  deployment.live ? Math.max(Math.floor((now() - time) / HOUR), 0) : 0;

// `lag` is evidence_age_hours, a mean over stations. A reading covers its hour to the end.
export function readingsAge(time, lag) {
  const age = now() - (time + (1 - Math.round(lag)) * HOUR);
  return age < MINUTE ? "readings from this hour" : `readings ${span(age)} old`;
}
