// The colours of the levels, and the choice of scale.
import { html } from "./dom.js";
import { keep, recall } from "./storage.js";

// Blue is clean; from yellow on, darker is worse. No two differ only by red against green.
export const COLOURS = [
  [143, 208, 224],
  [249, 226, 122],
  [245, 160, 74],
  [204, 68, 52],
  [140, 40, 124],
  [64, 18, 66],
];
const FIRST_DARK = 3;

// Levels are counted from 0 here, and from 1 in the API.
export const levelOf = (scale, pm25) =>
  scale.levels.findIndex(({ highest }) => highest === null || pm25 <= highest);

// How far through its level a value is, from 0 to 1. The open top level is taken to end at twice
// its start.
export function depthIn({ levels }, level, pm25) {
  const floor = levels[level - 1]?.up_to ?? 0;
  return Math.min(Math.max((pm25 - floor) / ((levels[level].up_to ?? 2 * floor) - floor), 0), 1);
}

export const colour = (level) => `rgb(${COLOURS[level]})`;
export const paint = (level) => ({
  background: colour(level),
  color: level < FIRST_DARK ? "#111a22" : "#fff",
});

// Fills a <select> with the scales, and returns a function that gives the chosen one.
export function scaleChoice(select, scales, regionScale, onChange) {
  const named = (name) => scales.find((scale) => scale.name === name);
  select.replaceChildren(
    ...scales.map(({ name, title }) => html("option", { value: name }, title)),
  );
  select.value = named(recall("scale"))?.name ?? regionScale;
  select.onchange = () => {
    keep("scale", select.value);
    onChange();
  };
  return () => named(select.value);
}
