// Paints a region's cells on the map. A cell with no colour shows the hatching behind the canvas.

const LINES_A_ROW = 4;
// The colour outside the boundary. It matches the background, as hatching would mean missing data.
const OUTSIDE = [233, 237, 240];

export class Raster {
  constructor(map, grid) {
    [this.columns, this.mapped] = [grid.columns, grid.mapped];
    this.canvas = Object.assign(document.createElement("canvas"), {
      id: "raster",
      width: grid.columns,
      height: LINES_A_ROW * grid.rows,
    });
    L.svgOverlay(this.canvas, grid.bounds, { pane: "tilePane" }).addTo(map);

    // Mercator stretches the north more than the south, so each line of pixels finds its own row.
    const [top, bottom] = [grid.bounds.getNorthWest(), grid.bounds.getSouthWest()].map(
      (corner) => L.CRS.EPSG3857.project(corner).y,
    );
    this.rowOfLine = Array.from({ length: this.canvas.height }, (_, line) => {
      const y = top + ((line + 0.5) / this.canvas.height) * (bottom - top);
      return Math.floor(grid.up(L.CRS.EPSG3857.unproject(L.point(0, y)).lat));
    });
  }

  // `colours` has red, green and blue, by cell.
  paint(colours) {
    const image = new ImageData(this.columns, this.canvas.height);
    this.rowOfLine.forEach((row, line) => {
      for (let column = 0; column < this.columns; column++) {
        const [cell, at] = [row * this.columns + column, 4 * (line * this.columns + column)];
        const colour = this.mapped[cell] ? colours[cell] : OUTSIDE;
        if (!colour) continue;
        image.data.set(colour, at);
        image.data[at + 3] = 255;
      }
    });
    this.canvas.getContext("2d").putImageData(image, 0, 0);
  }
}
