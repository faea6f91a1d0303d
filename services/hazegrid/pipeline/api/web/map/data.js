// Loads and holds what the map page shows of the chosen time.
import { address, now, pause, request } from "../common/api.js";
import { HOUR, capital, iso } from "../common/format.js";
import { t } from "../common/i18n.js";
import { CellData } from "./cell-data.js";
import { districtsOf } from "./districts.js";
import { ForecastHour, ForecastWatcher } from "./forecast.js";
import { latestOnly } from "./latest.js";
import { PointData } from "./point-data.js";
import { TileSet } from "./tiles.js";

const BURST = 150; // an hour's tiles come within about this time, and are drawn once
const CURVE_GAP = 1500;
const RETRY = 5000;

export class PageData {
  live = new TileSet(); // the newest map
  other = null; // while another hour is shown: its `time`, `isForecast`, `tileSet` and any `problem`
  means = null; // while a period is shown: its `days`, and the `answer` or a `problem`
  curve = null; // the answer from /v1/curve, with the `district` that it is of
  districts = [];
  received = null; // when the last tile came
  #incoming = null; // a new stream's map, until it is whole
  #burst = null;
  #curveQuery = null;
  // A long period may take minutes, so its requests end when it is left, and not at a time limit.
  #period = { days: null, requests: new AbortController() };

  // `chosen` is read at each load. `onChange` is called when there is something new to draw.
  constructor({ deployment, region }, grid, chosen, onChange) {
    Object.assign(this, { deployment, region, grid, chosen, onChange });
    this.forecasts = new ForecastWatcher(this.ask, () => this.#onForecast());
    this.cell = new CellData(this);
    this.points = new PointData(this);
  }

  ask = (path, query, options) =>
    request(address(`v1/${path}`, { region: this.region.name, ...query }), options);

  get shownTime() {
    return this.other?.time ?? this.live.metadata?.start ?? null;
  }

  async start() {
    this.districtsLoaded = this.#loadDistricts().then(() => this.districts);
    this.loadPoints();
    if (!this.region.retired) this.forecasts.start();
    // The stream begins with the same map, but this response arrives several times sooner.
    const { latest: time } = this.region;
    if (time) await this.ask("grid", { time }).then((map) => this.takeTile(map), () => {});
  }

  // A new stream's map replaces the old one, even if its hour or revision is lower.
  expectWholeMap() {
    this.#incoming = new TileSet();
  }

  takeTile(tile) {
    (this.#incoming ?? this.live).take(tile);
    if (this.#incoming && !tile.last_tile) return;
    [this.live, this.#incoming, this.received] = [this.#incoming ?? this.live, null, now()];
    const { other } = this;
    if (tile.start === other?.time && !other.problem && !other.isForecast && !tile.hours_behind)
      other.tileSet.take(tile);
    this.#setRange();
    if (tile.last_tile) this.forecasts.expectNew();
    this.#burst ??= setTimeout(() => {
      this.#burst = null;
      this.onChange();
      this.points.expectNew();
      this.cell.load();
      this.#loadCurve(true);
    }, BURST);
  }

  #setRange() {
    const { timeline, period } = this.chosen;
    const latest = this.live.metadata.start;
    timeline.setRange(Date.parse(this.region.earliest ?? iso(latest)), latest);
    period.follow(timeline);
  }

  // Loads everything again, after a gap in the stream.
  reload() {
    if (this.#incoming && !this.region.latest) this.live = new TileSet();
    this.chosen.timeline.forgetRange();
    if (this.live.metadata) this.#setRange();
    this.forecasts.forget();
    this.#loadDistricts();
    this.#reloadTime();
  }

  // The stream does not announce a repair of old hours, nor a change in a station's state.
  async poll() {
    this.loadPoints();
    if (this.chosen.period.days) return this.#reloadTime();
    const { time, isForecast, tileSet } = this.other ?? {};
    if (!time || isForecast) return;
    const stored = await this.ask("grid", { time: iso(time), limit: 1 }).catch((failure) => failure);
    if (!stored.isTransient && stored.revision !== tileSet.metadata?.revision) this.#reloadTime();
  }

  async #reloadTime() {
    this.#curveQuery = null;
    await this.loadTime();
    this.onChange();
  }

  loadTime() {
    const { days } = this.chosen.period;
    if (days !== this.#period.days) {
      this.#period.requests.abort();
      this.#period = { days, requests: new AbortController() };
    }
    return this.#loadTime();
  }

  get #periodOptions() {
    return this.#period.days ? { signal: this.#period.requests.signal } : {};
  }

  // The timeline has moved to an hour that has not come yet.
  get isLoadingHour() {
    const { timeline, period } = this.chosen;
    return !period.days && timeline.time !== (this.other?.time ?? null);
  }

  #loadTime = latestOnly(async () => {
    const { timeline, period } = this.chosen;
    if (period.days) await this.#loadMeans(period);
    else this.other = timeline.time === null ? null : await this.#fetchHour(timeline);
    this.loadPlace();
    this.loadPoints();
  });

  loadPlace = () => {
    this.cell.load();
    this.#loadCurve(false);
  };

  loadPoints = () => this.points.load();

  async #fetchHour({ time, isForecast }) {
    const hour = { time, isForecast, tileSet: isForecast ? new ForecastHour() : new TileSet() };
    try {
      const answer = isForecast
        ? this.ask("forecast", { time: iso(time), scale: this.chosen.scale().name })
        : this.ask("grid", { time: iso(time) });
      hour.tileSet.take(await answer);
      return hour;
    } catch ({ status, message }) {
      const missing = isForecast ? t("No forecast for this hour") : t("No map for this hour");
      return { ...hour, problem: status === 404 ? missing : capital(message) };
    }
  }

  async #loadMeans({ days, query }) {
    if (this.means?.days !== days) {
      this.means = { days };
      this.onChange();
    }
    this.means = await this.ask("means", query, this.#periodOptions).then(
      (answer) => ({ days, answer }),
      ({ message }) => ({ days, problem: capital(message) }),
    );
  }

  // With `isRevised`, a map has come, which matters only if the curve reaches the newest hours.
  #loadCurve(isRevised) {
    const { timeline, period } = this.chosen;
    if (isRevised && !period.days && timeline.end === timeline.latest) this.#curveQuery = null;
    this.#loadCurveSoon();
  }

  #loadCurveSoon = latestOnly(async () => {
    const { timeline, period, district } = this.chosen;
    if (!timeline.end) return;
    const hours = period.days ? period.query : { start: iso(timeline.start), end: iso(timeline.end + HOUR) };
    const query = { ...hours, district: district?.name };
    if (JSON.stringify(query) === this.#curveQuery) return;
    this.#curveQuery = JSON.stringify(query);
    const answer = await this.ask("curve", query, this.#periodOptions).catch(() => null);
    if (!answer) this.#curveQuery = null;
    this.curve = answer && { ...answer, district: query.district, days: period.days };
    this.onChange();
  }, CURVE_GAP);

  // Resolves once they have loaded, however many tries that takes.
  #loadDistricts = latestOnly(async () => {
    let answer;
    while (!(answer = await this.ask("districts").catch(() => null))) await pause(RETRY);
    this.districts = districtsOf(answer);
    this.onChange();
  });

  async #onForecast() {
    const { timeline } = this.chosen;
    timeline.setForecastEnd(this.forecasts.last);
    this.cell.loadForecast();
    this.loadPoints(); // for the alerts’ chances
    if (timeline.isForecast) await this.loadTime();
    this.onChange();
  }
}
