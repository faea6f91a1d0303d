// A cell's PM2.5 over time, with its 90% band. Stale and missing hours are gaps, never joined up.
// Disputed hours are dots, joined by a dotted line.
import { chartFigure, gridLines, path, roundSteps } from "./axes.js";
import { html, svg } from "./dom.js";
import { colour } from "./levels.js";
import { HOUR, UNIT, amount, count, disputeReason } from "./format.js";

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

// `start`, `end` and `marked` are hours' starts. `onPick` is given the hour that is clicked.
export function chart(allHours, { start, end, marked, scale, dates, deployment, onPick }) {
  const hours = allHours.filter(({ time, stale }) => !stale && start <= time && time <= end);
  if (!hours.length)
    return html("p", { class: "quiet" }, "There are no current estimates in this period.");
  const peak = hours.reduce((a, b) => (b.pm25 > a.pm25 ? b : a));
  const disputed = hours.filter(({ dispute }) => dispute);
  const current = hours.find(({ time }) => time === marked);
  // One very wide interval must not flatten the line, unless it belongs to a marked, disputed hour.
  const usual = Math.min(Math.max(...hours.map(({ high }) => high)), 2 * peak.pm25 + 10);
  const steps = roundSteps(Math.max(usual, current?.dispute ? current.high : 0, 10));
  const x = (time) => LEFT + ((time - start) / (end - start || 1)) * (RIGHT - LEFT);
  const y = (value) => BOTTOM - Math.min(value / steps.at(-1), 1) * (BOTTOM - TOP);
  const points = (run, name) => run.map((hour) => [x(hour.time), y(hour[name])]);

  const why = ({ dispute }) => disputeReason(deployment, dispute);
  const last = disputed.at(-1);
  const summary = [
    `Highest: ${amount(peak.pm25)} ${UNIT} on ${dates.moment(peak.time)}${peak.dispute ? " (disputed)" : ""}. Grey: 90% range.`,
    disputed.length && `Dots: ${count(disputed.length, "disputed hour")}.`,
    last && `The last, on ${dates.moment(last.time)}: ${why(last)}`,
  ]
    .filter(Boolean)
    .join(" ");
  const caption = html("figcaption", {}, summary);
  const pointer = svg("line", { class: "pointer", y1: TOP, y2: BOTTOM, visibility: "hidden" });
  const nearest = ({ clientX, currentTarget }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    const gap = ({ time }) => Math.abs(x(time) - ((clientX - left) * WIDTH) / width);
    return hours.reduce((a, b) => (gap(b) < gap(a) ? b : a));
  };
  const onpointermove = (event) => {
    const hour = nearest(event);
    const { time, pm25, low, high } = hour;
    caption.textContent = `${dates.moment(time)}: ${amount(pm25)} ${UNIT}, 90% likely ${Math.floor(low)}–${Math.ceil(high)}`;
    if (hour.dispute) caption.append(`. Disputed. ${why(hour)}`);
    Object.entries({ x1: x(time), x2: x(time), visibility: "visible" }).forEach((pair) =>
      pointer.setAttribute(...pair),
    );
  };
  const onpointerleave = () => {
    caption.textContent = summary;
    pointer.setAttribute("visibility", "hidden");
  };
  const onclick = onPick && ((event) => onPick(nearest(event).time));

  const marks = [
    scale.levels.map(({ up_to }, level) => {
      const [top, bottom] = [y(up_to ?? Infinity), y(scale.levels[level - 1]?.up_to ?? 0)];
      const stripe = { x: LEFT, y: top, height: bottom - top, fill: colour(level) };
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
    unbroken(hours).map((run) => [
      svg("path", {
        class: "band",
        d: `${path([...points(run, "high"), ...points(run, "low").reverse()])}Z`,
      }),
      run.some(({ dispute }) => dispute) &&
        svg("path", { class: "line disputed", d: path(points(run, "pm25")) }),
    ]),
    unbroken(hours.filter(({ dispute }) => !dispute)).map((run) =>
      svg("path", { class: "line", d: path(points(run, "pm25")) }),
    ),
    points(disputed, "pm25").map(([cx, cy]) => svg("circle", { class: "dispute", cx, cy, r: 3 })),
    pointer,
    current && svg("circle", { class: "mark", cx: x(marked), cy: y(current.pm25), r: 4 }),
  ];
  const attributes = { "aria-label": "PM2.5 over time", onpointermove, onpointerleave, onclick };
  return chartFigure([WIDTH, HEIGHT], attributes, marks, caption);
}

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
