// Draws the fuser's network: a row for each source that has data, and the target beside those in
// its Markov blanket. The labels are HTML, so that they wrap in any language.
import { html, svg } from "../common/dom.js";
import { SOURCES } from "../common/format.js";
import { t } from "../common/i18n.js";

const WIDTH = 330;
const SOURCE = { x: 40, width: 150, height: 42 };
const TARGET = { x: 222, width: 98 };
const [TOP, STEP, MARGIN, MIN_TARGET_HEIGHT] = [34, 52, 10, 62];

// Returns each node's box, and the lower edge of the blanket.
function layout({ nodes, target, blanket, without_data }) {
  const rowsHeight = blanket.length * STEP - MARGIN;
  const height = Math.max(rowsHeight, MIN_TARGET_HEIGHT);
  const [boxes, edge] = [{ [target]: { ...TARGET, y: TOP, height } }, TOP + height + MARGIN];
  const place = (names, top) =>
    names.forEach((name, row) => (boxes[name] = { ...SOURCE, y: top + row * STEP }));
  place(blanket, TOP + (height - rowsHeight) / 2);
  const names = nodes.map(({ name }) => name);
  place(
    names.filter((name) => !boxes[name] && !without_data.includes(name)),
    edge + MARGIN,
  );
  return { boxes, edge };
}

const middle = ({ y, height }) => y + height / 2;

// An arc of the target runs straight across. One between two sources bends round their left.
function arc(from, to) {
  const [left, right] = [SOURCE.x + SOURCE.width, TARGET.x];
  if (from.x === right) return `M${right},${middle(to)}H${left}`;
  if (to.x === right) return `M${left},${middle(from)}H${right}`;
  const [start, end] = [middle(from) + 6, middle(to) - 6];
  const bend = SOURCE.x - Math.min(22 + Math.abs(end - start) / 10, SOURCE.x + 6);
  return `M${SOURCE.x},${start}C${bend},${start} ${bend},${end} ${SOURCE.x},${end}`;
}

export function network(fuser) {
  const { nodes, target, blanket, in_use } = fuser;
  const { boxes, edge } = layout(fuser);
  const title = (name) => (name === target ? t("Remaining error") : (SOURCES[name] ?? name));
  const isDrawn = (ends) =>
    ends.every((name) => boxes[name]) &&
    (!ends.includes(target) || ends.some((name) => blanket.includes(name)));
  const arcs = nodes
    .flatMap(({ name, weights }) => Object.keys(weights).map((parent) => [parent, name]))
    .filter(isDrawn);
  const caption = t("Markov blanket");
  const label = [
    `${caption}: ${[target, ...blanket].map(title).join(", ")}`,
    ...arcs.map((ends) => ends.map(title).join(" → ")),
  ].join("; ");
  const height = Math.max(edge, ...Object.values(boxes).map((box) => box.y + box.height)) + 2;
  const node = ([name, box]) => {
    const kind = name === target ? "target" : in_use.includes(name) ? "used" : "unused";
    return svg("foreignObject", box, html("div", { class: `node ${kind}` }, title(name)));
  };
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
    svg("rect", { class: "blanket", x: 1, y: 1, width: WIDTH - 2, height: edge - 1, rx: 14 }),
    svg("text", { class: "caption", x: 14, y: 23 }, caption),
    arcs.map((ends) =>
      svg("path", {
        class: "arc",
        d: arc(...ends.map((name) => boxes[name])),
        "marker-end": "url(#head)",
      }),
    ),
    Object.entries(boxes).map(node),
  );
}
