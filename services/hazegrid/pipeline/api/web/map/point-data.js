// Loads and holds the map's points: stations and their readings, events, alerts and wanted photos.
// A list that fails to load keeps its old content.
import { standingAlerts } from "../common/alerts.js";
import { pause } from "../common/api.js";
import { HOUR, iso } from "../common/format.js";
import { allStations, refreshGap } from "../common/stations.js";
import { isChecked } from "./layers.js";
import { latestOnly } from "./latest.js";

const MAX_READING_HOURS = 4; // each costs a request for every new map
const GAP = 2000;
const READINGS_GAP = 400;
const RETRY = 5000;
const STATUS_DELAY = 6500; // the stations' states are stored a few seconds after their map

export class PointData {
  stations = [];
  readings = null; // the `time` that they are shown for, and `byStation`
  events = [];
  alerts = [];
  hasAlertsFailed = false;
  hasStations = false;
  wanted = null;
  #timer = null;
  #retryTimer = null;

  constructor(page) {
    this.page = page;
  }

  load() {
    if (this.readings?.time !== this.page.shownTime) this.#loadReadings();
    this.#loadOthers();
  }

  // Call it when a map has come.
  expectNew() {
    this.load();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(this.#loadStations, STATUS_DELAY);
  }

  #loadOthers = latestOnly(async () => {
    const { ask, other, live, onChange } = this.page;
    this.#loadStations();
    const time = other && !other.isForecast ? iso(other.time) : null;
    await Promise.allSettled([
      ask("events", { time }).then(({ events }) => (this.events = events)),
      this.#loadAlerts(),
      isChecked("wanted") && live.metadata && ask("wanted").then((wanted) => (this.wanted = wanted)),
    ]);
    onChange();
  }, GAP);

  async #loadAlerts() {
    const alerts = await standingAlerts(this.page.region.name).catch(() => null);
    [this.alerts, this.hasAlertsFailed] = [alerts ?? this.alerts, !alerts];
    if (!alerts) this.#retry();
  }

  #retry() {
    clearTimeout(this.#retryTimer);
    this.#retryTimer = setTimeout(() => document.hidden || this.load(), RETRY);
  }

  #loadStations = latestOnly(async () => {
    const stations = await allStations(this.page.region.name).catch(() => null);
    if (stations) Object.assign(this, { stations, hasStations: true });
    else this.#retry();
    this.page.onChange();
    this.#loadReadings();
    await pause(refreshGap(this.stations));
  });

  // Readings come after their hour has ended, so a live map shows each station's latest.
  #readingHours(time) {
    if (this.page.other || !this.page.deployment.live) return [time];
    const oldest = time - this.page.region.stale_after_hours * HOUR;
    const hours = new Set(this.stations.map((station) => Date.parse(station.time)));
    return [...hours].filter((hour) => hour >= oldest).sort((a, b) => a - b).slice(-MAX_READING_HOURS);
  }

  #loadReadings = latestOnly(async () => {
    const { ask, other, shownTime: time, chosen, onChange } = this.page;
    if (time === null || other?.isForecast || chosen.period.days || !isChecked("stations")) return;
    const load = (hour) => ask("readings", { time: iso(hour) }).catch(() => null);
    const byStation = new Map();
    for (const answer of await Promise.all(this.#readingHours(time).map(load)))
      answer?.station_id.forEach((id, i) => {
        const [pm25, corrected, flag] = [answer.pm25[i], answer.corrected[i], answer.flag[i]];
        byStation.set(id, { time: answer.time, pm25, corrected, flag });
      });
    this.readings = { time, byStation };
    onChange();
  }, READINGS_GAP);
}
