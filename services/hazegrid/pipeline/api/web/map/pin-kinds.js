// Describes the pin of each kind of point: stations, events, alerts, and where a photo would help.
import { isOnForecast } from "../common/alerts.js";
import { REPORTS, amount, percent } from "../common/format.js";
import { t, tn } from "../common/i18n.js";
import { flagName, stateOf, stationName } from "../common/stations.js";

const STATION_SIGNS = { flagged: "!", doubted: "?", muted: "–" };

export function stationPin(station, view, colouring) {
  const [state, reading] = [stateOf(station), view.readings?.get(station.station_id)];
  const pastMark = reading?.flag === "muted" ? "muted" : reading?.flag ? "flagged" : "";
  // A station that has never reported is no news, and a national list has many.
  const mark = view.isNow ? ((station.time && state?.mark) ?? "") : pastMark;
  const value = reading?.corrected ?? reading?.pm25;
  const colour = !mark && !reading?.flag && value != null && colouring.ofValue(value);
  const isReference = station.kind === "reference";
  return {
    ...station,
    kind: `station ${station.kind} ${mark}`,
    sign: STATION_SIGNS[mark] ?? "",
    colour,
    label: isReference && station.time ? stationName(station) : "",
    lines: [
      stationName(station),
      isReference ? t("Reference station") : t("Low-cost sensor"),
      ...readingWords(station, reading, view),
      state && t("Now: {state}, as {reason}", { state: state.name, reason: state.why }),
    ],
  };
}

function readingWords(station, reading, { days, isNow, isForecast, readings, scale, dates }) {
  if (days) return [];
  if (isForecast) return [t("No reading: this hour is a forecast")];
  const { time, pm25, corrected, flag } = reading ?? (isNow ? station : {});
  if (!time) return [isNow ? t("No reading yet") : readings && t("No reading to show for this hour")];
  if (pm25 === null) return [t("Last reading: {time}", { time: dates.moment(time) })];
  const [measured, used] = [pm25, corrected ?? pm25].map((value) => amount(value, scale));
  return [
    t("{value} µg/m³ on {time}", { value: used, time: dates.moment(time) }),
    used !== measured && t("Corrected from {value} µg/m³", { value: measured }),
    reading && flag && t("Left out of the map: {flag}", { flag: flagName(flag) }),
  ];
}

export const eventSign = (reported) => [...REPORTS[reported]][0];

export const eventPin = (event, dates) => ({
  ...event,
  kind: "event",
  sign: eventSign(event.reported),
  lines: [eventWords(event, dates)],
});

export const eventWords = ({ reported, devices, confidence, start, end }, dates) =>
  tn(
    "{report}, {hours}: {count} phone agrees, {confidence} sure",
    "{report}, {hours}: {count} phones agree, {confidence} sure",
    devices,
    {
      report: REPORTS[reported],
      hours: `${dates.clock(start)}–${dates.clock(end)}`,
      confidence: percent(confidence),
    },
  );

export const wantedPin = (cell, rank, { purpose, daylight }) => ({
  ...cell,
  kind: "wanted",
  sign: String(rank + 1),
  lines: [
    purpose === "teach"
      ? t("A photo here would teach the map to read photos")
      : t("A photo here would make the map more certain"),
    !daylight && t("Wait for daylight"),
  ],
});

export const alertPin = (alert) => ({
  ...alert,
  kind: isOnForecast(alert) ? "chance" : "alert",
  sign: "!",
  lines: [
    alert.place,
    isOnForecast(alert)
      ? t("Forecast alert: may pass {above} µg/m³", alert)
      : t("Alert: over {above} µg/m³", alert),
  ],
});
