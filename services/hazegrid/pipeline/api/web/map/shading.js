// The colour of each cell.
import { COLOURS, depthIn, levelOf } from "../common/levels.js";

// Cells fade between these distances from a reporting station.
const NEAR_KM = 8;
const FAR_KM = 30;
const PHONES_SHARE = 0.2; // of a value: a cell that photos and reports moved this much is not faded

export const DOUBT_STEP = 0.15; // from one of these colours to the next
export const DOUBT_COLOURS = [
  [240, 243, 251],
  [199, 207, 240],
  [148, 160, 218],
  [98, 108, 188],
  [62, 66, 146],
  [33, 33, 92],
];

const mixed = (from, to, share) => from.map((channel, i) => channel + (to[i] - channel) * share);

// By half the interval, as a share of the value. The 10 keeps clean air from looking unknown.
export function doubtColour({ low, pm25, high }) {
  const last = DOUBT_COLOURS.length - 1;
  const place = Math.min(Math.max((high - low) / 2 / (pm25 + 10) / DOUBT_STEP - 1, 0), last);
  return mixed(DOUBT_COLOURS[Math.floor(place)], DOUBT_COLOURS[Math.ceil(place)], place % 1);
}

// Mostly towards a grey as dark as itself: towards white, bad air would look like a better level.
export function faded(colour, share) {
  const grey = 0.7 * (0.3 * colour[0] + 0.59 * colour[1] + 0.11 * colour[2]) + 0.3 * 235;
  return mixed(colour, [grey, grey, grey], 0.55 * share);
}

export function airColour({ pm25, tile, index }, scale, km) {
  const level = levelOf(scale, pm25);
  // A level leans a little towards its neighbours, which shows plumes and keeps its edges sharp.
  const lean = depthIn(scale, level, pm25) - 0.5;
  const neighbour =
    lean < 0 ? (COLOURS[level - 1] ?? [255, 255, 255]) : (COLOURS[level + 1] ?? [0, 0, 0]);
  const shade = mixed(COLOURS[level], neighbour, 0.44 * Math.abs(lean));
  const byPhones =
    Math.abs(tile.sources.photos?.[index] ?? 0) + Math.abs(tile.sources.events?.[index] ?? 0);
  const remote = Math.min(Math.max((km - NEAR_KM) / (FAR_KM - NEAR_KM), 0), 1);
  return faded(shade, remote * Math.max(1 - byPhones / (pm25 + 10) / PHONES_SHARE, 0));
}
