// Loads the standing alerts and puts them into words, the worst first.
import { get } from "./api.js";
import { html, notice } from "./dom.js";
import { issueTime } from "./forecast.js";
import { DAY, HOUR, likelihood, sentences } from "./format.js";
import { t } from "./i18n.js";

const RECENT = 6 * HOUR; // an older chance is given with its date

export const isOnForecast = ({ chance }) => chance != null;

// An alert on the forecast holds the chance when it was raised, so the latest one takes its place.
export async function standingAlerts(region) {
  const { standing, latest_chances: latest } = await get("v1/alerts", { region, limit: 1 });
  return standing.map((alert) => ({ ...alert, ...latest?.[alert.id] }));
}

// The air now comes before a forecast, and then the higher threshold first. Of several alerts of one
// kind on one place, only the highest is listed. A failing station is for operators, and is not.
export function worstFirst(alerts) {
  const kind = (alert) => JSON.stringify([alert.place, isOnForecast(alert), alert.hours]);
  const sorted = alerts
    .filter(({ station_id }) => !station_id)
    .sort((a, b) => isOnForecast(a) - isOnForecast(b) || b.above - a.above || b.pm25 - a.pm25);
  const kinds = sorted.map(kind);
  return sorted.filter((_, i) => kinds.indexOf(kinds[i]) === i);
}

function crossing({ above, time, hours, disputed }, { dates }) {
  const values = { above, time: dates.moment(time) };
  return sentences(
    hours === 24
      ? t("Its 24-hour mean went over {above} µg/m³ on {time}, and has not cleared.", values)
      : t("It went over {above} µg/m³ on {time}, and has not cleared.", values),
    disputed && t("That estimate was disputed."),
  );
}

function warning({ above, time, chance, peak_time: peak, disputed }, view) {
  const { dates, present } = view;
  const values = {
    chance: likelihood(chance),
    above,
    issued: dates.moment(issueTime(time)),
    end: dates.relative(issueTime(time) + DAY, present),
    peak: dates.relative(peak, present),
  };
  return sentences(
    present < issueTime(time) + RECENT
      ? t("The chance of passing {above} µg/m³ by {end} is {chance}, worst about {peak}.", values)
      : t("The chance of passing {above} µg/m³ within a day of {issued} was {chance}. The alert has not cleared.", values),
    disputed && t("That forecast starts from a disputed estimate."),
  );
}

export const failureNotice = () => notice(t("The alerts could not be loaded. Trying again…"), "warning");

// Returns a list item for an alert. `view` has the `dates` and the `present` time. With
// `onChoose`, the alert's title is a button.
export function alertNotice(alert, view, onChoose) {
  const isForecast = isOnForecast(alert);
  const words = isForecast ? t("Forecast for {place}.", alert) : t("Alert: {place}.", alert);
  // The id is kept in the node, so that `show` sees when it changes.
  const button = { class: "link", "data-alert": alert.id, onclick: () => onChoose(alert) };
  return notice(
    [
      onChoose ? html("button", button, words) : html("b", {}, words),
      " ",
      isForecast ? warning(alert, view) : crossing(alert, view),
    ],
    isForecast ? "forecast" : "alarm",
  );
}
