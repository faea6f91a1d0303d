// Keeps the cell's air, its forecast and the city's alerts up to date while the page is visible.
import { standingAlerts } from "../common/alerts.js";
import { hoursBehind } from "../common/age.js";
import { get } from "../common/api.js";
import { hoursOf } from "../common/chart.js";
import { MINUTE } from "../common/format.js";
import { Poll } from "./poll.js";
import { refreshSite } from "./site.js";

const EVERY = 10_000;

// `lag` is the age that the evidence had in the estimate's own hour. The page adds the time since.
async function loadAir(cell, deployment) {
  const [estimate, history] = await Promise.all([get("v1/estimate", cell), get("v1/history", cell)]);
  const lag =
    history.evidence_age_hours[history.time.indexOf(estimate.time)] ??
    estimate.evidence_age_hours - hoursBehind(deployment, Date.parse(estimate.time));
  return { estimate, lag, hours: hoursOf(history) };
}

export class Updates {
  constructor(site, place, onChange) {
    Object.assign(this, { site, onChange });
    const ofCell = { query: () => place.cell, mayKeep: () => !place.chosen };
    this.air = new Poll("air", { ...ofCell, load: (cell) => loadAir(cell, site.deployment) });
    this.forecast = new Poll("forecast", { ...ofCell, load: (cell) => get("v1/forecast", cell) });
    this.alerts = new Poll("alerts", {
      query: () => ({ region: site.region.name }),
      load: ({ region }) => standingAlerts(region),
    });
  }

  start() {
    const again = () => document.hidden || this.refresh();
    addEventListener("online", again);
    document.addEventListener("visibilitychange", again);
    setInterval(again, EVERY);
    setInterval(() => document.hidden || this.#refreshSite(), MINUTE);
    this.refresh();
  }

  refresh() {
    if (this.site.isKept) this.#refreshSite();
    for (const poll of [this.air, this.forecast, this.alerts])
      poll.refresh().then((hasChanged) => {
        if (hasChanged) this.#refreshSite(); // the server may have restarted with other cities
        this.onChange();
      });
    this.onChange();
  }

  #refreshSite() {
    this.describing ??= refreshSite(this.site)
      .then(this.onChange, () => (this.site.isKept = true))
      .finally(() => (this.describing = null));
  }
}
