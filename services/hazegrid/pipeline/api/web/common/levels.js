// The levels of a scale and their colours, and the choice of scale.
import { html } from "./dom.js";
import { keep, recall } from "./storage.js";

const [DARK_TEXT, LIGHT_TEXT] = ["#000", "#fff"];
const EVEN_LUMINANCE = 0.179; // a background on which black and white have the same contrast

// Levels are counted from 0 here, and from 1 in the API. Values are read to a tenth, as they are shown.
export function levelOf(scale, pm25) {
  const tenths = Math.round(10 * pm25) / 10;
  return scale.levels.findIndex(({ highest }) => highest === null || tenths <= highest);
}

// How far through its level a value is, from 0 to 1. The open top level is taken to end at twice
// its start.
export function depthIn({ levels }, level, pm25) {
  const floor = levels[level - 1]?.up_to ?? 0;
  return Math.min(Math.max((pm25 - floor) / ((levels[level].up_to ?? 2 * floor) - floor), 0), 1);
}

export const channelsOf = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));

// Returns a style with this background, and the text that is easier to read on it, as WCAG measures.
export function onColour(channels) {
  const [red, green, blue] = channels.map((each) => ((each / 255 + 0.055) / 1.055) ** 2.4);
  const isLight = 0.2126 * red + 0.7152 * green + 0.0722 * blue > EVEN_LUMINANCE;
  return { background: `rgb(${channels})`, color: isLight ? DARK_TEXT : LIGHT_TEXT };
}

export const colour = (scale, level) => scale.levels[level].colour;
export const paint = (scale, level) => onColour(channelsOf(colour(scale, level)));

// Fills a <select> with the scales, and returns a function that gives the chosen one. The choice
// holds for this region only.
export function scaleChoice(select, { scales, region, deployment }, onChange) {
  const named = (name) => scales.find((scale) => scale.name === name);
  const key = `scale.${region.name}`;
  // Release 0.1.0 stored one choice, and not which region it was for.
  const stored = recall(key) ?? (deployment.regions.length === 1 && recall("scale"));
  select.replaceChildren(
    ...scales.map(({ name, title }) => html("option", { value: name }, title)),
  );
  select.value = named(stored)?.name ?? region.scale;
  select.onchange = () => {
    keep(key, select.value);
    onChange();
  };
  return () => named(select.value);
}
