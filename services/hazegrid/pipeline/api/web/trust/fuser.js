// Lists the sources that the map uses, and shows the fuser's network, weights and latest changes.
import { $, html, show } from "../common/dom.js";
import { SOURCES } from "../common/format.js";
import { number, t } from "../common/i18n.js";
import { network } from "./network.js";
import { facts, table } from "./table.js";

const MAX_CHANGES = 5;
const USES = { used: t("In use"), unused: t("Not in use"), absent: t("No data") };

const nameOf = (source) => SOURCES[source] ?? source;
const useOf = ({ in_use, without_data }, source) =>
  in_use.includes(source) ? "used" : without_data.includes(source) ? "absent" : "unused";

export function showFuser(fuser, dates) {
  // After an upgrade, the next map shows which sources have data.
  const isKnown = Boolean(fuser?.in_use);
  $("fuser").hidden = !fuser;
  show($("source-list"), isKnown ? sourceList(fuser) : html("p", {}, t("Not yet known")));
  show($("network"), isKnown && network(fuser));
  show($("weights"), fuser && [weights(fuser, isKnown), changes(fuser, dates)]);
}

function sourceList(fuser) {
  const listed = (use) => {
    const names = Object.keys(SOURCES).filter((source) => useOf(fuser, source) === use);
    const item = (source) => html("li", {}, nameOf(source));
    return names.length > 0 && html("ul", { class: `sources ${use}` }, names.map(item));
  };
  return facts(Object.entries(USES).map(([use, name]) => [name, listed(use)]));
}

function weights(fuser, isKnown) {
  const uses = Object.keys(USES);
  const rows = Object.entries(fuser.weights)
    .map(([source, weight]) => ({ source, weight, use: isKnown && useOf(fuser, source) }))
    .sort((a, b) => uses.indexOf(a.use) - uses.indexOf(b.use) || b.weight - a.weight);
  return [
    table(
      [t("Source"), t("State"), t("Weight")],
      rows.map(({ source, use, weight }) => [nameOf(source), USES[use] ?? "–", number(weight, 2)]),
    ),
    html(
      "p",
      { class: "quiet" },
      t(
        "The map starts from nearby stations. Each source suggests a correction, which is multiplied by its weight. A source with no data has no effect.",
      ),
    ),
  ];
}

function changes({ changes, updates }, dates) {
  const item = ({ time, source, entered }) => {
    const values = { time: dates.moment(time), source: nameOf(source) };
    return html(
      "li",
      {},
      entered
        ? t("{time}: began to use “{source}”", values)
        : t("{time}: stopped using “{source}”", values),
    );
  };
  return [
    changes.length > 0 && [
      html("h3", {}, t("Latest changes")),
      html("ul", {}, changes.slice(-MAX_CHANGES).reverse().map(item)),
    ],
    html("p", { class: "quiet" }, t("Updates of the weights so far: {count}", { count: updates })),
  ];
}
