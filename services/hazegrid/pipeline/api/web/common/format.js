// Formats times, numbers and names for display, in the visitor's language.
import { locale, number, t, tn } from "./i18n.js";
import { levelOf } from "./levels.js";

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
export const UNIT = "µg/m³";

export const SOURCES = {
  prior: t("Nearby stations"),
  forest: t("Learned patterns"),
  low_cost: t("Low-cost sensors"),
  photos: t("Photos and cameras"),
  events: t("People’s reports"),
  weather: t("Wind"),
  traffic: t("Traffic"),
};

export const REPORTS = {
  smoke: t("Smoke"),
  dust: t("Dust"),
  haze: t("Haze"),
  clear: t("Clear air"),
  jam: t("Traffic jam"),
};

const PERCENT = new Intl.NumberFormat(locale, { style: "percent" });

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const percent = (share) => PERCENT.format(share);
// A forecast is never certain, though its chance may round to 0 or 1.
export const likelihood = (chance) =>
  chance > 0.99 ? t("over 99%") : chance < 0.01 ? t("under 1%") : percent(chance);
export const iso = (time) => new Date(time).toISOString();
// Joins the sentences that are present.
export const sentences = (...all) => all.filter(Boolean).join(" ").replaceAll("。 ", "。");

// Why an estimate or a forecast is disputed.
export function disputeReason({ disputes }, { dispute, forecast }) {
  if (forecast)
    return t("The forecast starts from readings that may be real, or may come from a fault.");
  const cause = disputes?.find(({ code }) => code === dispute);
  return cause ? t(cause.reason) : "";
}

// A concentration keeps its decimal if the whole number would lie in another level of `scale`.
function inLevel(value, whole, scale) {
  const tenths = Math.round(10 * value) / 10;
  return !scale || levelOf(scale, whole) === levelOf(scale, tenths)
    ? number(whole, 0)
    : number(tenths, 1);
}

export const amount = (value, scale) =>
  Math.abs(value) < 9.95 ? number(value, 1) : inLevel(value, Math.round(value), scale);

// The ends of an interval, rounded outwards.
export const bounds = ({ low, high }, scale) => ({
  low: inLevel(low, Math.floor(low), scale),
  high: inLevel(high, Math.ceil(high), scale),
});
export const range = (air, scale) => Object.values(bounds(air, scale)).join("–");

export function span(milliseconds) {
  const [hours, minutes] = [milliseconds / HOUR, (milliseconds % HOUR) / MINUTE].map(Math.floor);
  if (milliseconds < MINUTE)
    return t("{seconds} s", { seconds: Math.max(Math.floor(milliseconds / 1000), 0) });
  if (!hours) return t("{minutes} min", { minutes });
  if (hours >= 48) return tn("{count} day", "{count} days", Math.floor(hours / 24));
  return minutes ? t("{hours} h {minutes} min", { hours, minutes }) : t("{hours} h", { hours });
}

// Formats times on a zone's clocks; by default, the browser's.
export function calendar(timeZone) {
  const formatter = (options, tag = locale) => {
    const format = new Intl.DateTimeFormat(tag, { timeZone, calendar: "gregory", ...options });
    return (time) => format.format(new Date(time)).replace(",", "");
  };
  const clock = formatter({ hour: "2-digit", minute: "2-digit", hourCycle: "h23" }, "en-GB");
  const day = formatter({ weekday: "short", day: "numeric", month: "short" });
  const date = formatter({ weekday: "short", day: "numeric", month: "short", year: "numeric" });
  const digits = formatter({ year: "numeric", month: "2-digit", day: "2-digit" }, "en-GB");
  const zoned = formatter({ timeZoneName: "shortOffset" }, "en-GB");
  const offset = (time) => zoned(time).split(" ").at(-1);
  const isoDay = (time) => digits(time).split("/").reverse().join("-");
  const daysBetween = (from, to) => (Date.parse(isoDay(to)) - Date.parse(isoDay(from))) / DAY;
  return {
    clock,
    day,
    date,
    isoDay,
    daysBetween,
    relative: (time, present) =>
      [t("{time} today", { time: clock(time) }), t("{time} tomorrow", { time: clock(time) })][
        daysBetween(present, time)
      ] ?? t("{time} on {day}", { time: clock(time), day: day(time) }),
    shortDay: formatter({ day: "numeric", month: "short" }),
    moment: (time) => `${day(time)}, ${clock(time)}`,
    // When the clocks change, an hour's ends are given with their UTC offsets.
    hour(time) {
      const [before, start, end] = [-HOUR, 0, HOUR].map((shift) => +new Date(time) + shift);
      const at = (each) => (offset(before) === offset(end) ? clock(each) : `${clock(each)} ${offset(each)}`);
      return `${date(time)}, ${at(start)}–${at(end)}`;
    },
  };
}
