// Chooses the visitor's own cell, or goes to the map that has it.
import { address } from "../common/api.js";
import { $, notice, show } from "../common/dom.js";
import { position } from "../common/position.js";
import { regionAt } from "../common/site.js";
import { Grid } from "./grid.js";

export async function locate(deployment, grid, choose) {
  show($("locate-problem"));
  try {
    const here = await position();
    const own = grid.cellAt(here.lat, here.lon);
    if (own !== null) return choose(own);
    const other = regionAt(deployment, here);
    if (!other) throw new Error("No map covers where you are.");
    const cells = new Grid(other);
    location.assign(
      address("./", { region: other.name, ...cells.placeOf(cells.cellAt(here.lat, here.lon)) }),
    );
  } catch ({ message }) {
    show($("locate-problem"), notice(message, "warning"));
  }
}
