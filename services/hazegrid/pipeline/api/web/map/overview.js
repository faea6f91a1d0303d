// Summarises the whole map or a district, for when no cell is chosen.
import { highestOf } from "../common/chart.js";
import { html } from "../common/dom.js";
import { colour, levelOf } from "../common/levels.js";
import { amount, sentences } from "../common/format.js";
import { t } from "../common/i18n.js";
import { staleTitle } from "../common/verdict.js";
import { eventWords } from "./pin-kinds.js";
import { shares } from "./shares.js";

const MAX_EVENTS = 5;

const median = (list, name) =>
  Float64Array.from(list, (each) => each[name]).sort()[list.length >> 1];

// Returns the map's median value, its median age of evidence, and its highest cell.
export function summarise(estimates) {
  const all = estimates.flat();
  const current = all.filter(({ stale }) => !stale);
  const disputed = current.filter(({ dispute }) => dispute);
  return {
    current,
    disputed,
    disputedCells: disputed.map(({ tile, index }) => tile.cells[index]),
    total: all.length,
    cameraShare: current.filter(({ byCamera }) => byCamera).length / all.length,
    staleShare: 1 - current.length / all.length,
    lag: median(all, "lag"),
    typical: median(current, "pm25"),
    typicalDispute: disputed.length > current.length / 2 && commonest(disputed),
    highest: highestOf(current),
  };
}

// Returns the commonest cause of these cells' disputes, and their median upper bound.
function commonest(disputed) {
  const counts = [];
  for (const { dispute } of disputed) counts[dispute] = (counts[dispute] ?? 0) + 1;
  return { dispute: counts.indexOf(Math.max(...counts.flat())), high: median(disputed, "high") };
}

export function overview(
  { current, disputed, total, highest },
  { scale, events, dates, isForecast, district, onChoose },
) {
  const counts = scale.levels.map(() => 0);
  for (const { pm25, dispute } of current) if (!dispute) counts[levelOf(scale, pm25)]++;
  const rows = [
    ...scale.levels.map(({ name }, level) => [name, counts[level], colour(scale, level)]),
    [t("Disputed"), disputed.length, "var(--dots)"],
    [staleTitle(isForecast), total - current.length, "var(--hatch)"],
  ];
  // The cell is kept in the node, so that `show` sees when it changes.
  const link = (cell, words) =>
    html("button", { class: "link", "data-cell": cell, onclick: () => onChoose(cell) }, words);
  return [
    html(
      "p",
      {},
      isForecast
        ? t("Half of the area is forecast to be above this value, and half below.")
        : t("Half of the area is above this value, and half is below."),
      " ",
      html("b", {}, t("Choose a place on the map for its own air and advice.")),
    ),
    html("h2", {}, district ? t("Share of the district") : t("Share of the map")),
    shares(rows.map(([name, cells, background]) => [name, cells / total, background])),
    highest &&
      html(
        "p",
        {},
        link(
          highest.tile.cells[highest.index],
          sentences(
            t("Go to the highest cell, at {value} µg/m³", { value: amount(highest.pm25, scale) }),
            highest.dispute && t("(disputed)"),
          ),
        ),
      ),
    events.length > 0 && [
      html("h2", {}, t("People’s reports")),
      html(
        "ul",
        {},
        events
          .toSorted((a, b) => b.confidence - a.confidence)
          .slice(0, MAX_EVENTS)
          .map((event) => html("li", {}, link(event.cell, eventWords(event, dates)))),
      ),
    ],
  ];
}
