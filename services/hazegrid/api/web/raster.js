// Paints a region's cells on the map.

// Darker is worse, so the order survives colour blindness.
export const COLOURS = [
  [140, 208, 190], [247, 226, 120], [246, 164, 76], [221, 84, 62], [150, 38, 104], [74, 16, 66],
];
export const STALE = [170, 175, 182];

// Within a level the shade deepens with the value, which shows plumes without blurring the levels.
function colourOf(cell, levels) {
  if (cell.stale) return STALE;
  const floor = levels[cell.level - 2]?.up_to ?? 0;
  const top = levels[cell.level - 1].up_to ?? 2 * floor;
  const depth = Math.min(Math.max((cell.pm25 - floor) / (top - floor), 0), 1);
  return COLOURS[cell.level - 1].map((c) => c + (255 - c) * 0.22 * (1 - depth) - c * 0.08 * depth);
}

export class Raster {
  constructor(map, region, opacity) {
    this.region = region;
    const [west, south] = region.bbox;
    const [width, height] = region.cell_degrees;
    this.bounds = L.latLngBounds(
      [south, west], [south + region.rows * height, west + region.columns * width]);
    this.canvas = document.createElement("canvas");
    this.canvas.width = region.columns;
    this.canvas.height = 4 * region.rows;
    this.canvas.style.imageRendering = "pixelated";
    L.svgOverlay(this.canvas, this.bounds, { opacity }).addTo(map);
    this.stations = L.layerGroup().addTo(map);

    // Mercator stretches the north more than the south, so each line of pixels finds its own row.
    const [top, bottom] = [this.bounds.getNorthWest(), this.bounds.getSouthWest()]
      .map((corner) => L.CRS.EPSG3857.project(corner).y);
    this.rowOfLine = Array.from({ length: this.canvas.height }, (_, line) => {
      const y = top + ((line + 0.5) / this.canvas.height) * (bottom - top);
      return Math.floor((L.CRS.EPSG3857.unproject(L.point(0, y)).lat - south) / height);
    });
  }

  cellAt({ lat, lng }) {
    const { bbox, cell_degrees: [width, height], columns } = this.region;
    if (!this.bounds.contains([lat, lng])) return null;
    return Math.floor((lat - bbox[1]) / height) * columns + Math.floor((lng - bbox[0]) / width);
  }

  boundsOf(cell) {
    const { bbox, cell_degrees: [width, height], columns } = this.region;
    const south = bbox[1] + Math.floor(cell / columns) * height;
    const west = bbox[0] + (cell % columns) * width;
    return L.latLngBounds([south, west], [south + height, west + width]);
  }

  // `cells` is sparse: a cell with no estimate stays clear.
  paint(cells) {
    const { columns, levels } = this.region;
    const colours = cells.map((cell) => [...colourOf(cell, levels), 255]);
    const image = new ImageData(columns, this.canvas.height);
    this.rowOfLine.forEach((row, line) => {
      for (let column = 0; column < columns; column++) {
        const colour = colours[row * columns + column];
        if (colour) image.data.set(colour, 4 * (line * columns + column));
      }
    });
    this.canvas.getContext("2d").putImageData(image, 0, 0);

    this.stations.clearLayers();
    const dot = { radius: 3.5, color: "#1d232a", weight: 1.2, fillColor: "#fff", fillOpacity: 1 };
    cells.forEach((cell, number) => {
      if (cell.measured) L.circleMarker(this.boundsOf(number).getCenter(), dot).addTo(this.stations);
    });
  }
}
