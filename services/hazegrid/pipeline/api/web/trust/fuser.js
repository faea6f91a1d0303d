// The fuser: its network, each source's weight, and the latest changes.
import { $, html, show } from "../common/dom.js";
import { SOURCES, count } from "../common/words.js";
import { network } from "./network.js";
import { table } from "./table.js";

const MOST_CHANGES = 5;

export function showFuser(fuser, dates) {
  show(
    $("network"),
    fuser ? network(fuser) : html("p", { class: "quiet" }, "There is no map yet."),
  );
  const say = (name) =>
    name === "forest" || name === "low_cost"
      ? "Always heard"
      : fuser.blanket.includes(name)
        ? "Heard"
        : name === "prior"
          ? "Only as the start"
          : "Not heard";
  show(
    $("weights"),
    fuser && [
      table(
        ["Source", "Say", "Weight"],
        Object.entries(fuser.weights)
          .sort(([, a], [, b]) => b - a)
          .map(([name, weight]) => [SOURCES[name] ?? name, say(name), weight.toFixed(2)]),
      ),
      html(
        "p",
        { class: "quiet" },
        "A source’s suggestion is multiplied by its weight. One that has sent nothing keeps its starting weight, and moves nothing.",
      ),
      html("h3", {}, "Latest changes"),
      html(
        "ul",
        {},
        fuser.changes
          .slice(-MOST_CHANGES)
          .reverse()
          .map(({ time, source, entered }) =>
            html(
              "li",
              {},
              `${dates.moment(time)}: ${SOURCES[source] ?? source} ${entered ? "entered" : "left"} the blanket`,
            ),
          ),
      ),
      !fuser.changes.length &&
        html(
          "p",
          { class: "quiet" },
          `No source has entered or left, in ${count(fuser.updates, "update")}.`,
        ),
    ],
  );
}
