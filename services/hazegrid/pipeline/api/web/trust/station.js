// Shows one station's details, and a chart of its last week.
import { chartFigure, gridLines, path, roundSteps } from "../common/axes.js";
import { html, svg } from "../common/dom.js";
import { flagName } from "../common/stations.js";
import { HOUR, UNIT, amount, percent } from "../common/format.js";
import { number, t, tn } from "../common/i18n.js";
import { facts } from "./table.js";
import { FINDINGS } from "./visits.js";

const [WIDTH, HEIGHT] = [420, 170];
const [LEFT, RIGHT, TOP, BOTTOM] = [50, WIDTH - 8, 10, HEIGHT - 24];

export function stationDetails(station, { hours, problem }, dates, scale) {
  const waiting = problem
    ? t("Its week cannot be shown: {reason}.", { reason: problem })
    : t("Loading…");
  return html(
    "div",
    { class: "two details" },
    html("div", {}, basics(station, dates, scale), findings(station)),
    hours?.length
      ? weekChart(hours, dates, scale)
      : html("p", { class: "quiet" }, hours ? t("It has no reading in the last week.") : waiting),
  );
}

function basics({ kind, station_id, time, pm25, uptime, hours, works, agreement }, dates, scale) {
  const value = pm25 === null ? "" : `${amount(pm25, scale)} ${UNIT} · `;
  const ifKnown = (figure, words) => (figure === null ? t("Not yet known") : words(figure));
  return facts([
    [kind === "reference" ? t("Reference station") : t("Low-cost sensor"), station_id],
    [t("Last reading"), time ? value + dates.moment(time) : t("Never")],
    [t("Uptime"), ifKnown(uptime, (share) => `${percent(share)} · ${t("{hours} h", { hours })}`)],
    [t("Chance that it works"), ifKnown(works, percent)],
    [t("Correlation with neighbours"), ifKnown(agreement, (each) => number(each, 2))],
  ]);
}

const findings = (station) =>
  html(
    "ul",
    {},
    Object.entries(FINDINGS).map(
      ([field, words]) => station[field] !== null && html("li", {}, words(station)),
    ),
    station.flagged_hours.map(({ hours, cause }) =>
      html(
        "li",
        {},
        tn(
          "{count} hour was left out for {cause}.",
          "{count} hours were left out for {cause}.",
          hours,
          { cause: t(cause) },
        ),
      ),
    ),
  );

function weekChart(listed, dates, scale) {
  const hours = listed.map((hour) => ({ ...hour, time: Date.parse(hour.time) }));
  const [first, last] = [hours[0].time - HOUR / 2, hours.at(-1).time + HOUR / 2];
  const steps = roundSteps(
    Math.max(5, ...hours.flatMap(({ pm25, corrected }) => [pm25, corrected ?? 0])),
  );
  const x = (time) => LEFT + ((time - first) / (last - first)) * (RIGHT - LEFT);
  const y = (value) => BOTTOM - (Math.max(value, 0) / steps.at(-1)) * (BOTTOM - TOP);
  const line = (kind, field) =>
    svg(
      "g",
      { class: kind },
      unbroken(hours.filter((hour) => hour[field] !== null)).map((run) =>
        svg("path", { d: path(run.map((hour) => [x(hour.time), y(hour[field])])) }),
      ),
    );
  const flagged = hours.filter(({ flag }) => flag);
  const dot = ({ time, pm25, flag }) =>
    svg(
      "circle",
      { cx: x(time), cy: y(pm25), r: 2 },
      svg("title", {}, `${dates.moment(time)}: ${amount(pm25, scale)} · ${flagName(flag)}`),
    );
  const marks = [
    gridLines(steps, y, LEFT, RIGHT),
    svg("text", { x: LEFT, y: HEIGHT - 6 }, dates.moment(hours[0].time)),
    svg("text", { x: RIGHT, y: HEIGHT - 6, "text-anchor": "end" }, dates.moment(hours.at(-1).time)),
    line("measured", "pm25"),
    line("own", "corrected"),
    svg("g", { class: "left-out" }, flagged.map(dot)),
  ];
  const keys = { measured: t("Measured, in µg/m³"), own: t("Corrected"), "left-out": t("Flagged") };
  const caption = html(
    "figcaption",
    {},
    Object.entries(keys).map(([kind, name]) => html("span", { class: kind }, html("b", {}, name))),
  );
  const values = hours.map(({ pm25 }) => pm25);
  const [low, high] = [Math.min(...values), Math.max(...values)].map((each) => amount(each, scale));
  const label = t("Its readings in the last week, from {low} to {high} µg/m³", { low, high });
  return chartFigure([WIDTH, HEIGHT], { "aria-label": label }, marks, caption);
}

// Splits hours into consecutive runs, so that no line is drawn across a gap.
function unbroken(hours) {
  const runs = [];
  hours.forEach((hour, i) => {
    if (!i || hour.time - hours[i - 1].time > HOUR) runs.push([]);
    runs.at(-1).push(hour);
  });
  return runs;
}
