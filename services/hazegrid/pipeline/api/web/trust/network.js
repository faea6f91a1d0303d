// Draws the fuser's network: the target in the middle, its Markov blanket around it, and the other
// sources below.
import { svg } from "../common/dom.js";
import { SOURCES } from "../common/format.js";

const WIDTH = 420;
const BOX = { width: 118, height: 32 };
const RING = { x: 138, y: 98 };

function layout({ nodes, target, blanket }) {
  const middle = { x: WIDTH / 2, y: RING.y + 52 };
  const places = { [target]: middle };
  blanket.forEach((name, i) => {
    const angle = (2 * Math.PI * i) / blanket.length;
    places[name] = {
      x: middle.x + RING.x * Math.sin(angle),
      y: middle.y - RING.y * Math.cos(angle),
    };
  });
  const edge = Math.max(...Object.values(places).map(({ y }) => y)) + 34;
  const outside = nodes.filter(({ name }) => !places[name]);
  const inARow = outside.length === 4 ? 2 : 3;
  outside.forEach(({ name }, i) => {
    const row = Math.floor(i / inARow);
    const beside = Math.min(outside.length - row * inARow, inARow);
    places[name] = {
      x: middle.x + ((i % inARow) - (beside - 1) / 2) * 146,
      y: edge + 44 + 62 * row,
    };
  });
  return {
    places,
    edge,
    height: Math.max(edge + 4, ...Object.values(places).map(({ y }) => y + 30)),
  };
}

// The point at which a line from a box's centre to `towards` crosses the box's edge.
function border(centre, towards) {
  const [dx, dy] = [towards.x - centre.x, towards.y - centre.y];
  const share = Math.min((BOX.width / 2 + 2) / Math.abs(dx), (BOX.height / 2 + 2) / Math.abs(dy));
  return `${centre.x + dx * share},${centre.y + dy * share}`;
}

// A long arc bends, so as not to run behind the boxes between its ends.
function arc(from, to, isStraight) {
  const bend = isStraight ? 0 : 0.28;
  const control = {
    x: (from.x + to.x) / 2 - bend * (to.y - from.y),
    y: (from.y + to.y) / 2 + bend * (to.x - from.x),
  };
  return `M${border(from, control)}Q${control.x},${control.y} ${border(to, control)}`;
}

export function network(fuser) {
  const { nodes, target, blanket } = fuser;
  const { places, edge, height } = layout(fuser);
  const title = (name) => (name === target ? "Remaining error" : (SOURCES[name] ?? name));
  const arcs = nodes.flatMap(({ name, weights }) =>
    Object.keys(weights).map((parent) => [parent, name]),
  );
  const label = `Sources in use: ${blanket.map(title).join(", ") || "nothing"}. Arrows: ${arcs.map((ends) => ends.map(title).join(" to ")).join("; ") || "none"}.`;
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": label },
    svg(
      "marker",
      {
        id: "head",
        viewBox: "0 0 10 10",
        refX: 9,
        refY: 5,
        markerWidth: 6,
        markerHeight: 6,
        orient: "auto",
      },
      svg("path", { d: "M0 0L10 5L0 10Z" }),
    ),
    svg("rect", { class: "blanket", x: 1, y: 1, width: WIDTH - 2, height: edge, rx: 22 }),
    svg("text", { class: "caption", x: 18, y: 25 }, "Markov blanket"),
    arcs.map((ends) => {
      const [from, to] = ends.map((name) => places[name]);
      const isStraight =
        Math.hypot(from.x - to.x, from.y - to.y) < 170 ||
        (ends.includes(target) && from.y < edge && to.y < edge);
      return svg("path", {
        class: "arc",
        d: arc(from, to, isStraight),
        "marker-end": "url(#head)",
      });
    }),
    nodes.map(({ name }) => {
      const { x, y } = places[name];
      return svg(
        "g",
        {
          class: `node ${name === target ? "target" : blanket.includes(name) || name === "forest" ? "used" : "unused"}`,
        },
        svg("rect", { x: x - BOX.width / 2, y: y - BOX.height / 2, ...BOX, rx: 9 }),
        svg("text", { x, y: y + 4.5, "text-anchor": "middle" }, title(name)),
      );
    }),
  );
}
