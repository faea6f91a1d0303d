// A region's cells, from its description. They are numbered by rows, from the south-west corner.

// Returns a mask by cell, which is 1 inside the region's boundary and 0 outside it.
export function mappedCells({ columns, rows, mapped_runs }) {
  const mapped = new Uint8Array(columns * rows);
  let cell = 0;
  (mapped_runs ?? [0, mapped.length]).forEach((run, i) => mapped.fill(i % 2, cell, (cell += run)));
  return mapped;
}

// Returns the number of the mapped cell that holds a position, or null if there is none.
export function cellAt(region, { lat, lon }, mapped = mappedCells(region)) {
  const { bbox: [west, south], cell_degrees: [width, height], columns } = region;
  const [column, row] = [Math.floor((lon - west) / width), Math.floor((lat - south) / height)];
  const cell = row * columns + column;
  return column >= 0 && column < columns && mapped[cell] ? cell : null;
}

export function centreOf({ bbox: [west, south], cell_degrees: [width, height], columns }, cell) {
  const [column, row] = [cell % columns, Math.floor(cell / columns)];
  const [lat, lon] = [south + (row + 0.5) * height, Math.min(west + (column + 0.5) * width, 180)];
  return { lat: +lat.toFixed(6), lon: +lon.toFixed(6) };
}
