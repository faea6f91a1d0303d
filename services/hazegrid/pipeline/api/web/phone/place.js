// Decides whose air the page shows: the phone's cell, or one that was chosen on the map.
import { address, now } from "../common/api.js";
import { cellAt, centreOf } from "../common/cells.js";
import { $ } from "../common/dom.js";
import { MINUTE } from "../common/format.js";
import { asked, t } from "../common/i18n.js";
import { isAllowed, position, precisionOf } from "../common/position.js";
import { goToRegion, regionAt } from "../common/site.js";
import { keep, recall } from "../common/storage.js";
import { era } from "./device.js";
import { changeQuery } from "./site.js";
import { subscription } from "./subscription.js";

const LOCATE_EVERY = 2 * MINUTE;
// While the address has one of these parameters, the page finds the position only when asked to.
const PINNING = ["lat", "lon", "place", "locate"];

// Only a cell's centre is sent or kept, as an address may be logged on its way.
const placeIn = (region, at) => ({ region: region.name, ...centreOf(region, cellAt(region, at)) });

// A position opens its own city in place of this page, so that going back does not lead here again.
const replacePage = (query) => location.replace(address(location.pathname, query));

export class Place {
  chosen = null; // the cell that the page's address names
  problem = null; // why there is no cell, or no newer one
  isLocating = false;
  #turn = 0;

  // `onFound` is given the phone's cell each time that it is found.
  constructor(site, { onChange, onFound }) {
    Object.assign(this, { site, onChange, onFound });
  }

  // The phone's last position, if that was in this city: its `cell`, `metres` and `time`.
  get located() {
    const last = recall("place");
    return !this.chosen && last?.cell.region === this.site.region.name ? last : null;
  }

  // The `region`, `lat` and `lon` of the cell to show, if there is one.
  get cell() {
    return this.chosen ?? this.located?.cell;
  }

  start() {
    const saved = asked.get("place") === "saved" && subscription();
    if (saved?.region === this.site.region.name) this.#choose(saved);
    else if (asked.has("lat") || asked.has("lon")) this.#choose(Object.fromEntries(asked));
    // A position would at once undo a choice of another city.
    $("region").onchange = ({ target }) => goToRegion(target.value, { locate: "no" });
    $("locate").onclick = () => this.#locate();
    $("locate").disabled = false;
    const again = async () => {
      const query = new URLSearchParams(location.search);
      if (document.hidden || PINNING.some((name) => query.has(name))) return;
      if (await isAllowed()) this.#locate();
    };
    addEventListener("online", again);
    document.addEventListener("visibilitychange", again);
    setInterval(again, LOCATE_EVERY);
    again();
  }

  // Where cities overlap, the page stays in its own.
  #regionAt(at) {
    const { deployment, region } = this.site;
    return regionAt({ regions: [region] }, at) ?? regionAt(deployment, at);
  }

  #choose(at) {
    const [lat, lon] = [at.lat, at.lon].map((degrees) => Number(degrees === "" ? NaN : degrees));
    const region = this.#regionAt({ lat, lon });
    if (!region) this.problem = t("No map covers the chosen place.");
    else if (region === this.site.region) this.chosen = placeIn(region, { lat, lon });
    else replacePage({ region: region.name, lat, lon });
  }

  async #locate() {
    const [turn, began] = [++this.#turn, era()];
    this.isLocating = true;
    this.onChange();
    const found = await position().catch((error) => error);
    if (turn !== this.#turn) return;
    this.isLocating = false;
    if (found instanceof Error) this.problem = found.message;
    else if (began === era()) this.#take(found); // or it would keep a place that was just erased
    this.onChange();
  }

  #take(found) {
    const region = this.#regionAt(found);
    const { picksCell, doubt } = precisionOf(found, region ?? this.site.region);
    if (!picksCell || !region) {
      keep("place", null);
      this.problem = picksCell ? t("No map covers where you are.") : doubt;
      return;
    }
    const cell = placeIn(region, found);
    keep("place", { cell, metres: found.metres, time: now() });
    if (region !== this.site.region) return replacePage({ region: region.name });
    this.chosen = this.problem = null;
    changeQuery(Object.fromEntries(PINNING.map((name) => [name, null])));
    this.onFound(cell);
  }
}
