// Classes of equal width that are fitted to a map's own values. In smog, a whole city lies in one
// level, and these still show where it is worst.
import { mixed } from "./shading.js";

// Browns, which no level has. Even the lightest is not the blue of clean air.
const RAMP = [
  [240, 222, 190],
  [204, 156, 96],
  [142, 88, 44],
  [62, 36, 22],
];
const MAX_CLASSES = 7;
const TAIL = 0.01; // the share of cells at each end that may lie beyond the range
// Differences under this share of the highest value are noise, and should not fill the whole ramp.
const MIN_SPREAD = 0.1;
const MIN_WIDTH = 0.2; // µg/m³

function rampAt(share) {
  const place = share * (RAMP.length - 1);
  return mixed(RAMP[Math.floor(place)], RAMP[Math.ceil(place)], place % 1).map(Math.round);
}

// Returns the `edges` between the classes, their `colours`, and the colour `ofValue`.
export function fittedRange(values) {
  if (!values.length) return { edges: [], colours: [], ofValue: () => null };
  const sorted = Float64Array.from(values).sort();
  const [low, high] = [TAIL, 1 - TAIL].map((share) => sorted[Math.round(share * (sorted.length - 1))]);
  const spread = Math.max(high - low, MIN_SPREAD * high, MIN_WIDTH * (MAX_CLASSES - 1));
  const unit = 10 ** Math.floor(Math.log10(spread / (MAX_CLASSES - 1)));
  const width = [1, 2, 3, 4, 5, 10]
    .map((factor) => factor * unit)
    .find((size) => size * (MAX_CLASSES - 1) >= spread - 1e-9);
  const first = Math.max(Math.floor((low + high - spread) / 2 / width), 0) + 1;
  const edges = Array.from({ length: MAX_CLASSES - 1 }, (_, i) => +((first + i) * width).toFixed(1)).filter(
    (edge, i) => i < 2 || edge < Math.max(high, (low + high + spread) / 2),
  );
  const colours = [...edges, Infinity].map((_, i) => rampAt(i / edges.length));
  const ofValue = (value) => colours[edges.findLastIndex((edge) => edge < +value.toFixed(1)) + 1];
  return { edges, colours, ofValue };
}
