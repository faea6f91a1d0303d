// Judges the track records. docs/accuracy.md gives these rules, so keep the two alike.
import { DAY, HOUR } from "../common/format.js";

const [MIN_TESTS, MIN_DAYS, FULL_DAYS, MIN_STATIONS] = [200, 3, 7, 3];
const MAX_AGE_DAYS = 3;
const SCORING_DAYS = 2; // a forecast is scored this long after it was issued
const [SMALL_ERROR, LARGE_ERROR] = [0.25, 0.5]; // as shares of the mean reading
const CLEAN_AIR = 10; // µg/m³; in cleaner air, a large share is still a small error
const [POOR_COVERAGE, MIN_COVERAGE, MAX_COVERAGE] = [75, 85, 95]; // percent, for a 90% range
const [DAY_AHEAD, MIN_GAIN] = [24, 0.05];

const daysSince = (day, { present, dates }) =>
  (Date.parse(dates.isoDay(present || Date.parse(day))) - Date.parse(day)) / DAY;

// Returns "few", "poor", "narrow", "right" or "wide", by the percentage that is shown.
export function rangeGrade({ readings, inside }) {
  const held = Math.round(100 * inside);
  if (readings < MIN_TESTS) return "few";
  if (held < MIN_COVERAGE) return held < POOR_COVERAGE ? "poor" : "narrow";
  return held > MAX_COVERAGE ? "wide" : "right";
}

// Returns the tests' `grade`, which is "untested", "old", "short", "poor", "rough" or "good", and
// the `limits` that keep them from being good, or that make them worse.
export function testsGrade({ record: { week }, week_context: context }, city) {
  if (!week || !context) return { grade: "untested", limits: [] };
  if (daysSince(context.last_day, city) > MAX_AGE_DAYS) return { grade: "old", limits: [] };
  const { readings, days } = context;
  if (week.readings < MIN_TESTS || days < MIN_DAYS || !readings)
    return { grade: "short", limits: [] };
  const [error, range] = [week.error / Math.max(readings.mean, CLEAN_AIR), rangeGrade(week)];
  const limits = Object.entries({
    error: error > SMALL_ERROR,
    range: range === "narrow" || range === "poor",
    sensors: !readings.by_references,
    stations: readings.tested_stations < MIN_STATIONS,
    days: days < FULL_DAYS,
  }).flatMap(([name, applies]) => (applies ? [name] : []));
  const isPoor = error > LARGE_ERROR || range === "poor";
  return { grade: isPoor ? "poor" : limits.length ? "rough" : "good", limits };
}

// Returns why the tests do not speak for the map as it is now, if they do not: "simulated",
// "retired", "stopped", "silent" or "depleted".
export function outage({ stations_in_use: inUse, disputed_stations, week_context }, city) {
  if (city.simulated) return "simulated";
  if (city.retired) return "retired";
  if (!inUse && !disputed_stations) return "silent";
  if (city.present - city.latest >= (city.stale_after_hours + 1) * HOUR) return "stopped";
  return inUse < (week_context?.readings?.usual_stations ?? 0) / 2 ? "depleted" : null;
}

// The score for a day ahead, or else for the longest lead that has one.
export const headlineLead = ({ leads }) =>
  leads.find(({ last_lead }) => last_lead >= DAY_AHEAD) ?? leads.at(-1);

// Returns "untested", "old", "short", "unskilled" or "skilled".
export function forecastGrade(record, city) {
  const score = headlineLead(record);
  if (!score) return "untested";
  if (daysSince(record.last_day, city) > MAX_AGE_DAYS + SCORING_DAYS) return "old";
  const days = 1 + (Date.parse(record.last_day) - Date.parse(record.first_day)) / DAY;
  if (days < FULL_DAYS || score.forecasts < MIN_TESTS) return "short";
  return score.error < (1 - MIN_GAIN) * score.persistence_error ? "skilled" : "unskilled";
}
