// Whether each of a region's cells is on its map: 1 or 0.
export function mappedCells({ columns, rows, mapped_runs }) {
  const mapped = new Uint8Array(columns * rows);
  let cell = 0;
  (mapped_runs ?? [0, mapped.length]).forEach((run, i) => mapped.fill(i % 2, cell, (cell += run)));
  return mapped;
}
