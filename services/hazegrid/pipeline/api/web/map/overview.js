// The whole map in a few words, for when no cell is chosen.
import { html } from "../common/dom.js";
import { colour, levelOf } from "../common/levels.js";
import { UNIT, amount, percent } from "../common/words.js";
import { eventWords } from "./pins.js";

const MOST_EVENTS = 5;

const middle = (list, name) =>
  Float64Array.from(list, (each) => each[name]).sort()[list.length >> 1];

// The middle cell by value, and by the age of its evidence; and the highest.
export function summarise(estimates) {
  const all = estimates.flat();
  const current = all.filter(({ stale }) => !stale);
  const disputed = current.filter(({ dispute }) => dispute);
  return {
    current,
    disputed,
    disputedCells: disputed.map(({ tile, index }) => tile.cells[index]),
    total: all.length,
    staleShare: 1 - current.length / all.length,
    lag: middle(all, "lag"),
    typical: middle(current, "pm25"),
    typicalDispute: disputed.length > current.length / 2 && commonest(disputed),
    highest: current.reduce((most, each) => (each.pm25 > most.pm25 ? each : most), current[0]),
  };
}

// The cause that most of these disputed cells have, and the middle one of their intervals' tops.
function commonest(disputed) {
  const counts = [];
  for (const { dispute } of disputed) counts[dispute] = (counts[dispute] ?? 0) + 1;
  return { dispute: counts.indexOf(Math.max(...counts.flat())), high: middle(disputed, "high") };
}

export function overview(
  { current, disputed, total, highest },
  { scale, events, dates, onChoose },
) {
  const counts = scale.levels.map(() => 0);
  for (const { pm25, dispute } of current) if (!dispute) counts[levelOf(scale, pm25)]++;
  const rows = [
    ...scale.levels.map(({ name }, level) => [name, counts[level], colour(level)]),
    ["Disputed", disputed.length, "var(--dots)"],
    ["No current data", total - current.length, "var(--hatch)"],
  ];
  // The cell is kept in the node, so that `show` sees when it changes.
  const link = (cell, words) =>
    html("button", { class: "link", "data-cell": cell, onclick: () => onChoose(cell) }, words);
  return [
    html(
      "p",
      {},
      "This is the middle of the map’s values. ",
      html("b", {}, "Choose a place on the map"),
      " for its own air and advice.",
    ),
    html("h2", {}, "Share of the map"),
    html(
      "ul",
      { class: "shares" },
      rows
        .filter(([, cells]) => cells)
        .map(([name, cells, background]) =>
          html(
            "li",
            {},
            html("span", {}, name),
            html("i", { style: { background, width: percent(cells / total) } }),
            html("b", {}, cells / total < 0.005 ? "<1%" : percent(cells / total)),
          ),
        ),
    ),
    highest &&
      html(
        "p",
        {},
        link(
          highest.tile.cells[highest.index],
          `Go to the highest cell, at ${amount(highest.pm25)} ${UNIT}${highest.dispute ? " (disputed)" : ""}`,
        ),
      ),
    events.length > 0 && [
      html("h2", {}, "People’s reports"),
      html(
        "ul",
        {},
        events
          .toSorted((a, b) => b.confidence - a.confidence)
          .slice(0, MOST_EVENTS)
          .map((event) => html("li", {}, link(event.cell, eventWords(event, dates)))),
      ),
    ],
  ];
}
