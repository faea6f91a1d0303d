// Where a region's cells lie on the map.
import { cellAt, centreOf, mappedCells } from "../common/cells.js";
import { nearestPoints } from "./nearest.js";

export class Grid {
  constructor(region) {
    const { bbox, cell_degrees, cell_km, columns, rows } = region;
    this.mapped = mappedCells(region);
    Object.assign(this, { region, columns, rows, cellKm: cell_km, count: columns * rows });
    [this.west, this.south] = bbox;
    [this.width, this.height] = cell_degrees;
    this.bounds = L.latLngBounds(
      [this.south, this.west],
      [this.south + rows * this.height, this.west + columns * this.width],
    );
  }

  // In cells from the south-west corner, with fractions.
  across = (lon) => (lon - this.west) / this.width;
  up = (lat) => (lat - this.south) / this.height;

  cellAt = (lat, lon) => cellAt(this.region, { lat, lon }, this.mapped);
  placeOf = (cell) => centreOf(this.region, cell);

  boundsOf(cell) {
    const south = this.south + Math.floor(cell / this.columns) * this.height;
    const west = this.west + (cell % this.columns) * this.width;
    return L.latLngBounds([south, west], [south + this.height, west + this.width]);
  }

  // Moves from a cell in one direction, skipping cells outside the boundary. It stops at the map's
  // edge.
  step(cell, east, north) {
    let [row, column] = [Math.floor(cell / this.columns), cell % this.columns];
    for (let left = Math.abs(east + north); left > 0; ) {
      [row, column] = [row + Math.sign(north), column + Math.sign(east)];
      if (row < 0 || row >= this.rows || column < 0 || column >= this.columns) break;
      const next = row * this.columns + column;
      if (this.mapped[next]) [cell, left] = [next, left - 1];
    }
    return cell;
  }

  // Returns, for each cell, the index of the nearest of `sites` and its distance in km.
  nearest(sites) {
    const key = sites.map(({ lat, lon }) => [lat, lon]).join();
    if (this.last?.key === key) return this.last;
    const points = sites.map(({ lat, lon }) => [this.across(lon) - 0.5, this.up(lat) - 0.5]);
    const { which, squares } = nearestPoints(points, this.columns, this.rows);
    return (this.last = {
      key,
      which,
      km: squares.map((square) => Math.sqrt(square) * this.cellKm),
    });
  }
}
