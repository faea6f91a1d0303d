// Follows the region's latest forecast, and holds one hour of it for the map.
import { pause } from "../common/api.js";
import { forecastAt, maxEvidenceAge } from "../common/forecast.js";
import { MINUTE } from "../common/format.js";
import { latestOnly } from "./latest.js";

const DELAY = 1000; // a forecast is issued a moment after its map
const LONG_DELAY = 20_000; // or later, on a busy server
const MIN_GAP = 4000;
const MAX_GAP = 3 * MINUTE;

// The stream has no event for a forecast, so this asks for a single cell to learn of a new one.
export class ForecastWatcher {
  version = null; // differs for each answer that is worth loading; null if there is no forecast
  last = null; // the forecast's last hour
  #timer = null;
  #run = 0; // a restarted server may give other values under the same origin and revision

  constructor(ask, onChange) {
    Object.assign(this, { ask, onChange });
  }

  start() {
    setInterval(this.#checkSoon, MAX_GAP);
    document.addEventListener("visibilitychange", this.#checkSoon);
    this.#checkSoon();
  }

  forget() {
    this.#run++;
    this.#checkSoon();
  }

  async expectNew() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(this.#checkSoon, LONG_DELAY);
    await pause(DELAY);
    this.#checkSoon();
  }

  #checkSoon = latestOnly(async () => {
    if (document.hidden) return;
    let [version, last] = [null, null];
    try {
      const { origin, revision, first_time, last_time, stale } = await this.ask("forecast", {
        limit: 1,
      });
      [version, last] = [[this.#run, origin, revision, first_time, stale].join(), Date.parse(last_time)];
    } catch ({ status }) {
      if (status !== 404) return; // the status line reports a lost connection
    }
    if (version === this.version) return;
    Object.assign(this, { version, last });
    this.onChange();
  }, MIN_GAP);
}

// One hour's forecast for every cell. It stands in for a `TileSet`.
export class ForecastHour {
  metadata = null;

  take(answer) {
    this.metadata = { ...answer, sources: {} };
  }

  estimates(deployment, region) {
    const [tile, estimates] = [this.metadata, []];
    const maxAge = tile && maxEvidenceAge(deployment, region, tile.first_time);
    tile?.cells.forEach((cell, index) => {
      const stale = tile.stale[index] || tile.evidence_age_hours[index] > maxAge;
      const evidence = { stale, disputed: tile.disputed[index] };
      estimates[cell] = Object.assign(forecastAt(tile, index, evidence), { tile, index });
    });
    return estimates;
  }
}
