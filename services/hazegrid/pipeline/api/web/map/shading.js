// The colour of each cell.
import { depthIn, levelOf } from "../common/levels.js";

// Cells fade between these distances from a reporting station.
const NEAR_KM = 8;
const FAR_KM = 30;
// A cell does not fade if photos and reports moved its value by this share.
const PHONES_SHARE = 0.2;

// `step` is the change in uncertainty from one colour to the next.
const MAP_UNCERTAINTY = {
  step: 0.15,
  colours: [
    [240, 243, 251],
    [199, 207, 240],
    [148, 160, 218],
    [98, 108, 188],
    [62, 66, 146],
    [33, 33, 92],
  ],
};
// Most forecasts would be off the map's scale. Theirs has another hue, so the two are not compared.
const FORECAST_UNCERTAINTY = {
  step: 0.4,
  colours: [
    [232, 246, 243],
    [178, 223, 215],
    [112, 189, 180],
    [36, 128, 126],
    [17, 92, 98],
    [8, 52, 62],
  ],
};
export const uncertaintyScale = (isForecast) => (isForecast ? FORECAST_UNCERTAINTY : MAP_UNCERTAINTY);

export const mixed = (from, to, share) => from.map((channel, i) => channel + (to[i] - channel) * share);

// Colours a cell by half its interval, relative to its value. Adding 10 to the value keeps clean
// air from looking very uncertain.
export function uncertaintyColour({ low, pm25, high }, { step, colours }) {
  const last = colours.length - 1;
  const place = Math.min(Math.max((high - low) / 2 / (pm25 + 10) / step - 1, 0), last);
  return mixed(colours[Math.floor(place)], colours[Math.ceil(place)], place % 1);
}

// Fades a colour towards a grey of similar darkness. Fading towards white would make bad air look
// like a better level.
export function faded(colour, share) {
  const grey = 0.7 * (0.3 * colour[0] + 0.59 * colour[1] + 0.11 * colour[2]) + 0.3 * 235;
  return mixed(colour, [grey, grey, grey], 0.55 * share);
}

// `palette` has each level's red, green and blue.
export function airColour({ pm25, tile, index }, scale, palette, km) {
  const level = levelOf(scale, pm25);
  // Within a level, the colour shades slightly towards the next level's. Plumes then show, and the
  // edges between levels stay sharp.
  const lean = depthIn(scale, level, pm25) - 0.5;
  const neighbour =
    lean < 0 ? (palette[level - 1] ?? [255, 255, 255]) : (palette[level + 1] ?? [0, 0, 0]);
  const shade = mixed(palette[level], neighbour, 0.44 * Math.abs(lean));
  const byPhones =
    Math.abs(tile.sources.photos?.[index] ?? 0) + Math.abs(tile.sources.events?.[index] ?? 0);
  const remote = Math.min(Math.max((km - NEAR_KM) / (FAR_KM - NEAR_KM), 0), 1);
  return faded(shade, remote * Math.max(1 - byPhones / (pm25 + 10) / PHONES_SHARE, 0));
}
