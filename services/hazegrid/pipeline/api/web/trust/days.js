// Names a period of days, and draws a line chart with one point for each day.
import { chartFigure, gridLines, path } from "../common/axes.js";
import { html, svg } from "../common/dom.js";
import { DAY, calendar } from "../common/format.js";
import { locale, number, t, tn } from "../common/i18n.js";

const [WIDTH, HEIGHT] = [420, 180];
const [LEFT, RIGHT, TOP, BOTTOM] = [40, WIDTH - 8, 10, HEIGHT - 24];
const MAX_LABELS = 4;
const LABEL_REACH = 36; // from a date's middle to its end, in the widest language
// A bare date is read as UTC.
const { shortDay } = calendar("UTC");
const DATES = new Intl.DateTimeFormat(locale, {
  timeZone: "UTC",
  calendar: "gregory",
  dateStyle: "long",
});

// The dates and the number of some tests, and then any `more` about them.
export const periodLine = ({ first_day, last_day }, tests, more) =>
  html(
    "p",
    { class: "period" },
    html("b", {}, DATES.formatRange(new Date(first_day), new Date(last_day))),
    [tn("{count} test", "{count} tests", tests), more].map(
      (text) => text && [" ", html("span", {}, text)],
    ),
  );

// `days` is keyed by date. Each of `lines` has a `name`, a CSS class `kind`, and a function `of`
// that reads its value from a day. `steps` are the y axis's ticks, and `aim` is a target value.
export function dailyChart(days, lines, steps, aim) {
  const entries = Object.entries(days)
    .map(([date, day]) => [Date.parse(date), day])
    .sort(([a], [b]) => a - b);
  const [first, last] = [entries[0][0] - DAY / 2, entries.at(-1)[0] + DAY / 2];
  const x = (time) => LEFT + ((time - first) / (last - first)) * (RIGHT - LEFT);
  const y = (value) => BOTTOM - ((value - steps[0]) / (steps.at(-1) - steps[0])) * (BOTTOM - TOP);
  const value = (day, { name, of }) => `${name} ${of(day) == null ? "–" : number(of(day), 1)}`;
  const words = (time, day) =>
    `${shortDay(time)}: ${lines.map((line) => value(day, line)).join("; ")}`;
  const step = Math.ceil((last - first) / DAY / MAX_LABELS) * DAY;
  const labelled = Array.from({ length: MAX_LABELS }, (_, i) => entries[0][0] + i * step).filter(
    (time) => x(time) + LABEL_REACH <= WIDTH,
  );
  const known = (of) => entries.filter(([, day]) => of(day) != null);
  const marks = [
    gridLines(steps, y, LEFT, RIGHT),
    aim && svg("line", { class: "aim", x1: LEFT, x2: RIGHT, y1: y(aim), y2: y(aim) }),
    labelled.map((time) =>
      svg("text", { x: x(time), y: HEIGHT - 6, "text-anchor": "middle" }, shortDay(time)),
    ),
    lines.toReversed().map(({ kind, of }) =>
      svg(
        "g",
        { class: kind },
        known(of).length > 0 &&
          svg("path", { d: path(known(of).map(([time, day]) => [x(time), y(of(day))])) }),
        known(of).map(([time, day]) =>
          svg(
            "circle",
            { cx: x(time), cy: y(of(day)), r: 3.5 },
            svg("title", {}, words(time, day)),
          ),
        ),
      ),
    ),
  ];
  const caption = html(
    "figcaption",
    {},
    lines.map(({ name, kind }) => html("span", { class: kind }, html("b", {}, name))),
    aim && html("span", { class: "aim" }, html("b", {}, t("Aim"))),
  );
  const label = entries.map((entry) => words(...entry)).join(". ");
  return chartFigure([WIDTH, HEIGHT], { "aria-label": label }, marks, caption);
}
