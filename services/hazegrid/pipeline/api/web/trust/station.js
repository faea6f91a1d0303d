// Shows one station's details, and a chart of its last week.
import { chartFigure, gridLines, path, roundSteps } from "../common/axes.js";
import { html, svg } from "../common/dom.js";
import { flagName } from "../common/stations.js";
import { HOUR, UNIT, amount, count, percent } from "../common/format.js";

const [WIDTH, HEIGHT] = [420, 170];
const [LEFT, RIGHT, TOP, BOTTOM] = [50, WIDTH - 8, 10, HEIGHT - 24];

export function signedPercent(share) {
  const size = percent(Math.abs(share));
  return size === "0%" ? size : `${share < 0 ? "−" : "+"}${size}`;
}

export function stationDetails(station, { hours, problem }, dates) {
  const waiting = problem ? `Its week cannot be shown: ${problem}.` : "Fetching its week…";
  return html(
    "div",
    { class: "two details" },
    html(
      "dl",
      {},
      facts(station, dates).map(([term, words]) => [html("dt", {}, term), html("dd", {}, words)]),
    ),
    hours?.length
      ? weekChart(hours, dates)
      : html("p", { class: "quiet" }, hours ? "It has no reading in the last week." : waiting),
  );
}

function facts(station, dates) {
  const ifKnown = (value, words) => (value === null ? "Not yet known" : words(value));
  const value = station.pm25 === null ? "" : `${amount(station.pm25)} ${UNIT}, `;
  return [
    [station.kind === "reference" ? "Reference" : "Low-cost", station.station_id],
    ["Last reading", station.time ? value + dates.moment(station.time) : "Never"],
    ["Uptime", ifKnown(station.uptime, (share) => `${percent(share)}, or ${count(station.hours, "hour")}`)],
    ["Health", ifKnown(station.works, (chance) => `${percent(chance)} likely to be working`)],
    ["Gain", ifKnown(station.gain, (gain) => `Reads ${gain.toFixed(2)} times the true value`)],
    ["Drift", ifKnown(station.drift, (drift) => `Its gain changes by ${signedPercent(drift)} a week`)],
    ["Agreement", ifKnown(station.agreement, (r) => `Its correlation with its neighbours is ${r.toFixed(2)}; 1 is perfect`)],
    ["Noise", ifKnown(station.noise, (noise) => `Typically differs from its neighbours by ${percent(noise)}`)],
    ["Humidity", ifKnown(station.humidity_response, (times) => `Reads ${times.toFixed(2)} times as much at 90% humidity as at 50%`)],
    ...station.flagged_hours.map(({ flag, hours, cause }) => [
      flagName(flag),
      `${count(hours, "hour")} left out for ${cause}`,
    ]),
  ];
}

function weekChart(listed, dates) {
  const hours = listed.map((hour) => ({ ...hour, time: Date.parse(hour.time) }));
  const [first, last] = [hours[0].time - HOUR / 2, hours.at(-1).time + HOUR / 2];
  const steps = roundSteps(Math.max(5, ...hours.flatMap(({ pm25, corrected }) => [pm25, corrected ?? 0])));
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
      svg("title", {}, `${dates.moment(time)}: ${amount(pm25)}, ${flagName(flag).toLowerCase()}`),
    );
  const marks = [
    gridLines(steps, y, LEFT, RIGHT),
    svg("text", { x: LEFT, y: HEIGHT - 6 }, dates.moment(hours[0].time)),
    svg("text", { x: RIGHT, y: HEIGHT - 6, "text-anchor": "end" }, dates.moment(hours.at(-1).time)),
    line("measured", "pm25"),
    line("own", "corrected"),
    svg("g", { class: "left-out" }, flagged.map(dot)),
  ];
  const keys = { measured: `Measured, ${UNIT}`, own: "Corrected", "left-out": "Left out" };
  const caption = html(
    "figcaption",
    {},
    Object.entries(keys).map(([kind, name]) => html("span", { class: kind }, html("b", {}, name))),
  );
  const values = hours.map(({ pm25 }) => pm25);
  const label = `${count(hours.length, "hour")} from ${amount(Math.min(...values))} to ${amount(Math.max(...values))} ${UNIT}, with ${flagged.length} left out.`;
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
