// Formats times, numbers and names for display.

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const UNIT = "µg/m³";

export const SOURCES = {
  prior: "Nearby stations",
  forest: "Learned patterns",
  low_cost: "Low-cost sensors",
  photos: "Photos",
  events: "People’s reports",
  weather: "Wind",
  traffic: "Traffic",
};

export const REPORTS = {
  smoke: "Smoke",
  dust: "Dust",
  haze: "Haze",
  clear: "Clear air",
  jam: "Traffic jam",
};

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sentence = (text) => capital(text).replace(/[^.!?]$/, "$&.");
export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const iso = (time) => new Date(time).toISOString();

// Why an estimate is disputed, by its code.
export const disputeReason = ({ disputes }, dispute) =>
  disputes?.find(({ code }) => code === dispute)?.reason ?? "";

// Under 10, a whole number could fall on the wrong side of a level's edge.
export const amount = (value) => value.toFixed(Math.abs(value) < 9.95 ? 1 : 0);

export function span(milliseconds) {
  if (milliseconds < MINUTE) return `${Math.max(Math.floor(milliseconds / 1000), 0)} s`;
  if (milliseconds < HOUR) return `${Math.floor(milliseconds / MINUTE)} min`;
  if (milliseconds < 48 * HOUR) {
    const minutes = Math.floor((milliseconds % HOUR) / MINUTE);
    return `${Math.floor(milliseconds / HOUR)} h${minutes ? ` ${minutes} min` : ""}`;
  }
  return count(Math.floor(milliseconds / (24 * HOUR)), "day");
}

// Formats times on a zone's clocks; by default, the browser's.
export function calendar(timeZone) {
  const formatter = (options) => {
    const format = new Intl.DateTimeFormat("en-GB", { timeZone, ...options });
    return (time) => format.format(new Date(time)).replace(",", "");
  };
  const clock = formatter({ timeStyle: "short" });
  const day = formatter({ weekday: "short", day: "numeric", month: "short" });
  const date = formatter({ weekday: "short", day: "numeric", month: "short", year: "numeric" });
  return {
    clock,
    day,
    date,
    shortDay: formatter({ day: "numeric", month: "short" }),
    moment: (time) => `${day(time)}, ${clock(time)}`,
    hour: (time) => `${date(time)}, ${clock(time)}–${clock(+new Date(time) + HOUR)}`,
  };
}
