// Chooses the visitor's own cell, or goes to the map that has it.
import { $, notice, show } from "../common/dom.js";
import { t } from "../common/i18n.js";
import { position, precisionOf } from "../common/position.js";
import { goToRegion, regionAt } from "../common/site.js";

// Tells the next page to find the position itself, so that it can say how precise that is.
export const LOCATE = "locate";

export async function locate({ deployment, region }, grid, choose) {
  const say = (text, kind) => show($("locate-problem"), text && notice(text, kind));
  say(t("Finding your location…"));
  try {
    const here = await position();
    const cell = grid.cellAt(here.lat, here.lon);
    const other = cell === null && regionAt(deployment, here);
    if (other) return goToRegion(other.name, { [LOCATE]: true });
    const { picksCell, doubt } = precisionOf(here, region);
    if (picksCell && cell === null) throw new Error(t("No map covers where you are."));
    if (picksCell) choose(cell);
    say(doubt, "warning");
  } catch ({ message }) {
    say(message, "warning");
  }
}
