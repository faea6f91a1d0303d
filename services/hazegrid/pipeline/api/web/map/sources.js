// Which sources moved a cell: the stations' interpolation is the start, and the others add to it.
import { html } from "../common/dom.js";
import { SOURCES } from "../common/format.js";
import { number, t } from "../common/i18n.js";

export function sources({ sources: { prior, ...others }, pm25, stale, measured }) {
  if (stale) return null;
  const moves = Object.entries(others).sort(([, a], [, b]) => Math.abs(b) - Math.abs(a));
  const most = Math.max(...moves.map(([, part]) => Math.abs(part)), 0.1 * pm25);
  const row = (name, figure, bar) =>
    html("tr", {}, html("th", { scope: "row" }, name), html("td", {}, bar), html("td", {}, figure));
  return [
    html("h2", {}, t("What went into this estimate")),
    html(
      "table",
      { class: "moves" },
      row(measured ? t("The station here") : SOURCES.prior, number(prior, 1)),
      moves.map(([name, part]) =>
        row(
          SOURCES[name] ?? name,
          `${part > 0 ? "+" : "−"}${number(Math.abs(part), 1)}`,
          html("i", {
            class: part > 0 ? "up" : "down",
            style: { width: `${(50 * Math.abs(part)) / most}%` },
          }),
        ),
      ),
      moves.length > 0 && row(html("b", {}, t("Estimate")), html("b", {}, number(pm25, 1))),
    ),
    !moves.length && html("p", { class: "quiet" }, t("No other source changed the estimate.")),
  ];
}
