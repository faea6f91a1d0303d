// The ways to colour the map. Each has its `kind`, the cells' `colours`, the legend's `steps`, and
// `ofValue`, which colours a station's reading to match.
import { percent } from "../common/format.js";
import { number, t } from "../common/i18n.js";
import { channelsOf, levelOf } from "../common/levels.js";
import { fittedRange } from "./fitted-range.js";
import { airColour, uncertaintyColour, uncertaintyScale } from "./shading.js";

const limitWords = (edges, index) =>
  index < edges.length
    ? // Translators: in the legend, before the upper limit of a colour. Keep it very short.
      t("to {value}", { value: number(edges[index]) })
    : // Translators: in the legend, before the lower limit of the last colour. Keep it very short.
      t("over {value}", { value: number(edges.at(-1)) });

// `mode` is "pm25", "differences" or "uncertainty". Means are always coloured by their differences.
export function colouringOf(view, mode) {
  if (view.days) {
    const byCell = [];
    view.means?.cells.forEach((cell, i) => (byCell[cell] = view.means.mean[i]));
    return byDifferences(byCell);
  }
  if (mode === "differences")
    return byDifferences(view.estimates.map(({ pm25, stale }) => (stale ? null : pm25)));
  return mode === "uncertainty" ? byUncertainty(view) : byLevel(view);
}

function byLevel({ estimates, scale, nearest }) {
  const palette = scale.levels.map(({ colour }) => channelsOf(colour));
  const edges = scale.levels.slice(0, -1).map(({ up_to }) => up_to);
  return {
    kind: "levels",
    colours: estimates.map((each, cell) => !each.stale && airColour(each, scale, palette, nearest.km[cell])),
    steps: scale.levels.map(({ name }, i) => ({ colour: palette[i], range: limitWords(edges, i), name })),
    ofValue: (pm25) => palette[levelOf(scale, pm25)],
  };
}

function byUncertainty({ estimates, isForecast }) {
  const scale = uncertaintyScale(isForecast);
  const names = { 0: t("Most certain"), [scale.colours.length - 1]: t("Least certain") };
  return {
    kind: "uncertainty",
    colours: estimates.map((each) => !each.stale && uncertaintyColour(each, scale)),
    steps: scale.colours.map((colour, i) => ({
      colour,
      range: `±${percent((i + 1) * scale.step)}`,
      name: names[i],
    })),
    ofValue: () => null,
  };
}

// `values` is by cell, with null or a gap where there is none.
function byDifferences(values) {
  const { edges, colours, ofValue } = fittedRange(values.filter((value) => value !== null));
  return {
    kind: "differences",
    colours: values.map((value) => value !== null && ofValue(value)),
    steps: colours.map((colour, i) => ({ colour, range: limitWords(edges, i) })),
    ofValue,
  };
}
