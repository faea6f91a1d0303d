// Finds the nearest of many points to each cell of a grid, with a k-d tree.

// `points` are [x, y], in cells. Returns each cell's nearest point's index, and its squared distance.
export function nearestPoints(points, columns, rows) {
  const tree = kdTree(points, [...points.keys()], 0);
  const [which, squares] = [new Uint32Array(columns * rows), new Float32Array(columns * rows)];
  const place = [0, 0];
  let [best, least] = [0, Infinity];

  function search(node, axis) {
    if (!node) return;
    const { index, point, below, above } = node;
    const square = (place[0] - point[0]) ** 2 + (place[1] - point[1]) ** 2;
    if (square < least || (square === least && index < best)) [best, least] = [index, square];
    const gap = place[axis] - point[axis];
    search(gap < 0 ? below : above, 1 - axis);
    if (gap * gap <= least) search(gap < 0 ? above : below, 1 - axis);
  }

  for (let cell = 0; cell < which.length; cell++) {
    [place[0], place[1], least] = [cell % columns, Math.floor(cell / columns), Infinity];
    search(tree, 0);
    [which[cell], squares[cell]] = [best, least];
  }
  return { which, squares };
}

function kdTree(points, indices, axis) {
  if (!indices.length) return null;
  indices.sort((a, b) => points[a][axis] - points[b][axis]);
  const middle = indices.length >> 1;
  return {
    index: indices[middle],
    point: points[indices[middle]],
    below: kdTree(points, indices.slice(0, middle), 1 - axis),
    above: kdTree(points, indices.slice(middle + 1), 1 - axis),
  };
}
