// The frame, axes and paths that all charts share.
import { html, svg } from "./dom.js";
import { number } from "./i18n.js";

// `attributes` go on the SVG element, and should include its `aria-label`.
export const chartFigure = ([width, height], attributes, marks, caption) =>
  html(
    "figure",
    { class: "chart" },
    svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", ...attributes }, marks),
    caption,
  );

// Returns round tick values from 0 up to `most`, or just past it.
export function roundSteps(most) {
  const unit = 10 ** Math.floor(Math.log10(most / 4));
  const step = [1, 2, 5, 10].map((factor) => factor * unit).find((size) => most / size <= 5);
  return Array.from(
    { length: Math.ceil(most / step) + 1 },
    (_, index) => +(index * step).toPrecision(6),
  );
}

export const gridLines = (steps, y, left, right) =>
  steps.map((value) => [
    svg("line", { class: "grid", x1: left, x2: right, y1: y(value), y2: y(value) }),
    svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, number(value)),
  ]);

// A lone point is drawn as a line of no length, which a round cap makes a dot.
export const path = (points) =>
  `M${[points[0], ...points].map(([x, y]) => `${x.toFixed(1)},${y.toFixed(1)}`).join("L")}`;
