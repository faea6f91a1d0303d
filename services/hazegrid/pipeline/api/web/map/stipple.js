// Covers disputed cells with dots, inside an outline. Neither grows with the zoom or needs colour.

export class Stipple {
  #drawn = "";

  constructor(map, grid) {
    this.grid = grid;
    const options = { interactive: false, smoothFactor: 0 };
    this.dots = L.polygon([], { ...options, className: "stipple", stroke: false }).addTo(map);
    // Dark on white, so that it shows on every level's colour.
    this.outlines = ["stipple-halo", "stipple-edge"].map((className) =>
      L.polyline([], { ...options, className }).addTo(map),
    );
  }

  // `cells` are in rising order.
  show(cells) {
    if (this.#drawn === cells.join()) return;
    this.#drawn = cells.join();
    const { columns, south, west, width, height } = this.grid;
    const corner = (row, column) => [south + row * height, west + column * width];
    const marked = new Set(cells);
    const has = (row, column) =>
      column >= 0 && column < columns && marked.has(row * columns + column);
    const [runs, edges] = [[], []];
    for (const cell of cells) {
      const [row, column] = [Math.floor(cell / columns), cell % columns];
      const [southWest, southEast] = [corner(row, column), corner(row, column + 1)];
      const [northWest, northEast] = [corner(row + 1, column), corner(row + 1, column + 1)];
      if (!has(row, column - 1)) {
        runs.push([southWest, northWest]);
        edges.push([southWest, northWest]);
      }
      if (!has(row, column + 1)) {
        runs.at(-1).push(northEast, southEast);
        edges.push([southEast, northEast]);
      }
      if (!has(row - 1, column)) edges.push([southWest, southEast]);
      if (!has(row + 1, column)) edges.push([northWest, northEast]);
    }
    this.dots.setLatLngs(runs.map((ring) => [ring]));
    for (const outline of this.outlines) outline.setLatLngs(edges);
  }
}
