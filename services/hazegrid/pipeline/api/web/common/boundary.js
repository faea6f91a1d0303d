// Returns a mask by cell, which is 1 inside the region's boundary and 0 outside it.
export function mappedCells({ columns, rows, mapped_runs }) {
  const mapped = new Uint8Array(columns * rows);
  let cell = 0;
  (mapped_runs ?? [0, mapped.length]).forEach((run, i) => mapped.fill(i % 2, cell, (cell += run)));
  return mapped;
}
