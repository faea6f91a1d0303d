// Assembles the map from tiles, which may arrive in any order, or twice.
import { freshness, hoursBehind } from "../common/age.js";
import { HOUR } from "../common/format.js";

const isAtLeast = (tile, other) =>
  !other ||
  tile.start > other.start ||
  (tile.start === other.start && tile.revision >= other.revision);

export class TileSet {
  metadata = null; // the newest tile
  #tiles = []; // by cell
  #indices = [];

  // A whole map from /v1/grid serves as a tile too.
  take(tile) {
    tile.start = Date.parse(tile.time);
    tile.cells.forEach((cell, index) => {
      if (!isAtLeast(tile, this.#tiles[cell])) return;
      this.#tiles[cell] = tile;
      this.#indices[cell] = index;
    });
    if (isAtLeast(tile, this.metadata)) this.metadata = tile;
  }

  // Returns a sparse array of estimates by cell. With `standsForNow`, they are aged by the clock.
  estimates(deployment, region, standsForNow) {
    const behind = standsForNow && this.metadata ? hoursBehind(deployment, this.metadata.start) : 0;
    const isRetired = standsForNow && region.retired;
    return this.#tiles.map((tile, cell) => {
      const index = this.#indices[cell];
      // The stream has aged its first map to the time when it was sent.
      const age = Math.round(10 * (tile.evidence_age_hours[index] - (tile.hours_behind ?? 0))) / 10;
      const waited = behind + (this.metadata.start - tile.start) / HOUR;
      return {
        tile,
        index,
        pm25: tile.pm25[index],
        low: tile.low[index],
        high: tile.high[index],
        dispute: tile.dispute?.[index] ?? 0, // a service not yet upgraded sends none
        measured: tile.measured[index] && !waited,
        lag: age + waited - behind, // behind the newest tile's hour
        ...freshness({ stale: tile.stale[index] || isRetired }, age, waited, region),
      };
    });
  }
}

// Adds to an estimate the fields that only the chosen cell needs.
export function inFull(estimate) {
  const { tile, index } = estimate;
  const parts = Object.entries(tile.sources).map(([name, column]) => [name, column[index]]);
  return {
    ...estimate,
    scale: tile.scale,
    validated: tile.validated,
    level_probabilities: tile.level_probabilities[index],
    sources: Object.fromEntries(parts.filter(([name, part]) => part || name === "prior")),
  };
}
