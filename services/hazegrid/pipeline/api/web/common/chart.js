// A cell's PM2.5 over time, with its 90% band. Stale and missing hours are gaps, never joined up.
// Disputed hours are dots, joined by a dotted line. A forecast is dashed, in a colour of its own.
import { chartFigure, gridLines, path, roundSteps } from "./axes.js";
import { chartControls } from "./chart-controls.js";
import { html, svg } from "./dom.js";
import { colour } from "./levels.js";
import { HOUR, amount, disputeReason, range, sentences } from "./format.js";
import { t, tn } from "./i18n.js";

const [WIDTH, HEIGHT] = [344, 160];
const [LEFT, RIGHT, TOP, BOTTOM] = [36, WIDTH - 6, 8, HEIGHT - 22];

export const hoursOf = ({ time, pm25, low, high, stale, dispute }) =>
  time.map((start, i) => ({
    time: Date.parse(start),
    pm25: pm25[i],
    low: low[i],
    high: high[i],
    stale: stale[i],
    dispute: dispute[i],
  }));

// `start`, `end` and `marked` are hours' starts. `onPick` is given the hour that is clicked, or
// chosen with the keyboard. Each of `spans` has the `start` and `end` of some best hours.
export function chart(allHours, options) {
  const { start, end, marked, spans = [], scale, dates, deployment, onPick } = options;
  const hours = allHours.filter(({ time, stale }) => !stale && start <= time && time <= end);
  if (!hours.length)
    return html("p", { class: "quiet" }, t("There are no current estimates in this period."));
  const past = hours.filter(({ forecast }) => !forecast);
  const future = hours.filter(({ forecast }) => forecast);
  const disputed = past.filter(({ dispute }) => dispute);
  const current = hours.find(({ time }) => time === marked);
  // One very wide interval must not flatten the line, unless it belongs to a marked, disputed hour.
  const usual = Math.min(Math.max(...hours.map(({ high }) => high)), 2 * highestOf(hours).pm25 + 10);
  const steps = roundSteps(Math.max(usual, current?.dispute ? current.high : 0, 10));
  const x = (time) => LEFT + ((time - start) / (end - start || 1)) * (RIGHT - LEFT);
  const y = (value) => BOTTOM - Math.min(value / steps.at(-1), 1) * (BOTTOM - TOP);
  const points = (run, name) => run.map((hour) => [x(hour.time), y(hour[name])]);

  const why = (hour) => disputeReason(deployment, hour);
  const describe = ({ pm25, time }) => ({ value: amount(pm25, scale), time: dates.moment(time) });
  const [peak, futurePeak, last] = [highestOf(past), highestOf(future), disputed.at(-1)];
  const worst = Math.ceil(Math.max(...future.map(({ high }) => high))); // it may be off the chart
  const summary = sentences(
    peak && t("Highest: {value} µg/m³ on {time}.", describe(peak)),
    peak?.dispute && t("That estimate was disputed."),
    futurePeak && t("Highest in the forecast: {value} µg/m³ on {time}.", describe(futurePeak)),
    futurePeak?.dispute && t("That forecast starts from a disputed estimate."),
    worst > steps.at(-1)
      ? t("Shaded: 90% range, which reaches {worst}.", { worst })
      : t("Shaded: 90% range."),
    last && tn("Dots: {count} disputed hour.", "Dots: {count} disputed hours.", disputed.length),
    last && t("The last, on {time}: {reason}", { ...describe(last), reason: why(last) }),
  );
  const caption = html("figcaption", { "aria-live": "polite" }, summary);
  const pointer = svg("line", { class: "pointer", y1: TOP, y2: BOTTOM, visibility: "hidden" });
  const pointAt = (hour) => {
    pointer.setAttribute("visibility", hour ? "visible" : "hidden");
    if (!hour) return caption.replaceChildren(summary);
    const values = { ...describe(hour), range: range(hour, scale) };
    caption.textContent = sentences(
      hour.forecast
        ? t("Forecast for {time}: {value} µg/m³, 90% likely {range}.", values)
        : t("{time}: {value} µg/m³, 90% likely {range}.", values),
      hour.dispute && sentences(t("Disputed."), why(hour)),
    );
    for (const name of ["x1", "x2"]) pointer.setAttribute(name, x(hour.time));
  };

  const band = (run) =>
    svg("path", {
      class: "band",
      d: `${path([...points(run, "high"), ...points(run, "low").reverse()])}Z`,
    });
  const line = (run, kind = "") =>
    svg("path", { class: `line ${kind}`.trim(), d: path(points(run, "pm25")) });
  const forecastMarks = () => {
    const edge = Math.max(x(future[0].time - HOUR / 2), LEFT);
    return svg(
      "g",
      { class: "forecast" },
      unbroken(future).map((run) => [band(run), line(run, run[0].dispute ? "disputed" : "")]),
      past.length > 0 && [
        svg("line", { class: "edge", x1: edge, x2: edge, y1: TOP, y2: BOTTOM }),
        svg("text", { x: RIGHT - 2, y: TOP + 12, "text-anchor": "end" }, t("Forecast")),
      ],
    );
  };
  const spanMarks = (span) => {
    const [left, right] = [span.start, span.end].map((time) => Math.max(x(time), LEFT));
    return svg(
      "g",
      { class: "best" },
      svg("rect", { x: left, y: TOP, width: Math.max(right - left, 3), height: BOTTOM - TOP }),
      svg("text", { x: right + 4, y: TOP + 12 }, t("Best")),
    );
  };

  const marks = [
    scale.levels.map(({ up_to }, level) => {
      const [top, bottom] = [y(up_to ?? Infinity), y(scale.levels[level - 1]?.up_to ?? 0)];
      const stripe = { x: LEFT, y: top, height: bottom - top, fill: colour(scale, level) };
      return [
        svg("rect", { ...stripe, width: RIGHT - LEFT, opacity: 0.16 }),
        svg("rect", { ...stripe, x: LEFT - 4, width: 4 }),
      ];
    }),
    gridLines(steps, y, LEFT, RIGHT),
    timeLabels(start, end, dates).map(([time, label]) => [
      svg("line", { class: "grid", x1: x(time), x2: x(time), y1: TOP, y2: BOTTOM + 4 }),
      x(time) < RIGHT - 14 &&
        svg("text", { x: x(time), y: HEIGHT - 5, "text-anchor": "middle" }, label),
    ]),
    unbroken(past).map((run) => [
      band(run),
      run.some(({ dispute }) => dispute) && line(run, "disputed"),
    ]),
    unbroken(past.filter(({ dispute }) => !dispute)).map((run) => line(run)),
    spans.map(spanMarks),
    future.length > 0 && forecastMarks(),
    points(disputed, "pm25").map(([cx, cy]) => svg("circle", { class: "dispute", cx, cy, r: 3 })),
    pointer,
    current && svg("circle", { class: "mark", cx: x(marked), cy: y(current.pm25), r: 4 }),
  ];
  const attributes = {
    "aria-label": sentences(
      future.length ? t("PM2.5 over time, with its forecast.") : t("PM2.5 over time."),
      t("The arrow keys move by an hour, Page Up and Page Down by a day, and H goes to the highest."),
      onPick && t("Enter shows that hour on the map."),
    ),
    ...chartControls(hours, { x, width: WIDTH, current, highest: peak ?? futurePeak, pointAt, onPick }),
  };
  return chartFigure([WIDTH, HEIGHT], attributes, marks, caption);
}

export const highestOf = (hours) => hours.reduce((a, b) => (b.pm25 > a.pm25 ? b : a), hours[0]);

function unbroken(hours) {
  const runs = [];
  hours.forEach((hour, i) =>
    hour.time - hours[i - 1]?.time === HOUR ? runs.at(-1).push(hour) : runs.push([hour]),
  );
  return runs;
}

function timeLabels(start, end, dates) {
  const length = (end - start) / HOUR + 1;
  const every = length <= 30 ? 6 : length <= 60 ? 12 : 24;
  const hourOfDay = (time) => parseInt(dates.clock(time), 10);
  const times = Array.from({ length }, (_, i) => start + i * HOUR).filter(
    (time) => hourOfDay(time) % every === 0,
  );
  return times
    .filter((_, i) => i % Math.ceil(times.length / 6) === 0)
    .map((time) => [time, hourOfDay(time) ? dates.clock(time) : dates.shortDay(time)]);
}
