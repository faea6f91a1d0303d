// Chooses which stations of a large network get a pin, as thousands would hide the map.
import { stateOf } from "../common/stations.js";

export const MAX_PINS = 500;

// Returns the stations to pin, and whether any in view were left out. A small network is whole.
export function thin(stations, map) {
  if (stations.length <= MAX_PINS) return { pinned: stations, isThinned: false };
  const bounds = map.getBounds();
  const inView = stations.filter(({ lat, lon }) => bounds.contains([lat, lon]));
  if (inView.length <= MAX_PINS) return { pinned: inView, isThinned: false };

  // One station for each square. The squares are fixed to the ground, so panning keeps the pins.
  const { x: width, y: height } = map.getSize();
  const side = Math.sqrt((width * height) / MAX_PINS);
  const bySquare = new Map();
  for (const station of inView) {
    const { x, y } = map.project([station.lat, station.lon]);
    const square = `${Math.floor(x / side)} ${Math.floor(y / side)}`;
    const held = bySquare.get(square);
    if (!held || priority(station) > priority(held)) bySquare.set(square, station);
  }
  return { pinned: [...bySquare.values()], isThinned: true };
}

// Faulty sensors get no priority, or a sound network would look broken. Doubt must stay visible.
const priority = (station) =>
  stateOf(station)?.mark === "doubted" ? 2 : station.kind === "reference" ? 1 : 0;
