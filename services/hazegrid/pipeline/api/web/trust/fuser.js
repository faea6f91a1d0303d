// Shows the fuser's network, each source's weight, and the latest changes.
import { $, html, show } from "../common/dom.js";
import { SOURCES, count } from "../common/format.js";
import { network } from "./network.js";
import { table } from "./table.js";

const MAX_CHANGES = 5;

export function showFuser(fuser, dates) {
  show(
    $("network"),
    fuser ? network(fuser) : html("p", { class: "quiet" }, "There is no map yet."),
  );
  const usage = (name) =>
    name === "forest" || name === "low_cost"
      ? "Always"
      : fuser.blanket.includes(name)
        ? "Yes"
        : name === "prior"
          ? "As the starting point"
          : "No";
  show(
    $("weights"),
    fuser && [
      table(
        ["Source", "Used", "Weight"],
        Object.entries(fuser.weights)
          .sort(([, a], [, b]) => b - a)
          .map(([name, weight]) => [SOURCES[name] ?? name, usage(name), weight.toFixed(2)]),
      ),
      html(
        "p",
        { class: "quiet" },
        "Each source suggests a correction to the map, which is multiplied by the source’s weight. A source that has sent no data keeps its initial weight, and has no effect.",
      ),
      html("h3", {}, "Latest changes"),
      html(
        "ul",
        {},
        fuser.changes
          .slice(-MAX_CHANGES)
          .reverse()
          .map(({ time, source, entered }) =>
            html(
              "li",
              {},
              `${dates.moment(time)}: ${SOURCES[source] ?? source} ${entered ? "came into use" : "went out of use"}`,
            ),
          ),
      ),
      !fuser.changes.length &&
        html(
          "p",
          { class: "quiet" },
          `The sources in use have not changed in ${count(fuser.updates, "update")}.`,
        ),
    ],
  );
}
