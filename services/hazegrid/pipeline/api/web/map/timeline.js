// The slider, the day and Play. `time` is the hour asked for, or null to follow the newest map.
// The hours after that map are forecasts.
import { pause } from "../common/api.js";
import { $, html, show } from "../common/dom.js";
import { HOUR } from "../common/format.js";
import { t } from "../common/i18n.js";

const SLIDER_SPAN = 72 * HOUR; // the period of maps that the slider covers
const PLAY_SPAN = 24 * HOUR; // how far back Play starts when there is no later hour to show
const FRAME = 450;

export class Timeline {
  time = null;
  end = null; // the slider's last hour that has a map
  #forecastEnd = null;
  #playing = null;
  #isAway = false; // the slider has left the newest hours, and stays where it is

  // `onMove` resolves once the hour is shown.
  constructor(dates, onMove) {
    Object.assign(this, { dates, onMove });
    $("slider").oninput = () => this.go(this.start + $("slider").value * HOUR);
    $("now").onclick = () => this.go(null);
    $("play").onclick = () => (this.#playing ? this.#stop() : this.#play());
    $("day").onchange = () =>
      $("day").value && $("day").validity.valid && this.go(this.#onDay($("day").value));
  }

  get isForecast() {
    return this.time !== null && this.time > this.latest;
  }

  get #last() {
    return Math.max(this.latest, this.#forecastEnd ?? this.latest);
  }

  // The slider's first and last hours.
  get span() {
    return [this.start, this.#isAway ? this.end : this.#last];
  }

  forgetRange() {
    this.earliest = undefined;
  }

  setRange(earliest, latest) {
    const wasForecast = this.isForecast;
    Object.assign(this, { earliest: Math.min(earliest, latest, this.earliest ?? latest), latest });
    if (wasForecast && !this.isForecast) this.#move(this.time); // its map has come
    else this.#draw();
  }

  // `time` is the forecast's last hour, or null if there is no forecast.
  setForecastEnd(time) {
    this.#forecastEnd = time;
    if (this.earliest) this.#draw();
  }

  go(time) {
    this.#stop();
    return this.#move(time);
  }

  #move(time) {
    const hour = time ?? this.latest;
    this.time = hour === this.latest ? null : hour;
    this.#draw();
    return this.onMove();
  }

  // The same time of day as is shown. A day of 23 or 25 hours can put it an hour out.
  #onDay(day) {
    const shown = this.time ?? this.latest;
    const daysOff = (time) => Date.parse(day) - Date.parse(this.dates.isoDay(time));
    const near = shown + daysOff(shown);
    const time = near + HOUR * Math.sign(daysOff(near));
    return Math.min(Math.max(time, this.earliest), this.#last);
  }

  async #play() {
    const turn = (this.#playing = {});
    const following = () => (this.time ?? this.latest) + HOUR;
    let next = following() > this.#last ? Math.max(this.latest - PLAY_SPAN, this.earliest) : following();
    do {
      await Promise.all([this.#move(next), pause(FRAME)]);
      next = following();
    } while (this.#playing === turn && next <= this.#last);
    if (this.#playing === turn) this.#stop();
  }

  #stop() {
    this.#playing = null;
    $("play").textContent = t("Play");
  }

  #draw() {
    const shown = this.time ?? this.latest;
    if (shown >= this.latest - (this.#isAway ? 0 : SLIDER_SPAN))
      this.end = this.latest;
    else if (!(this.end - SLIDER_SPAN <= shown && shown <= this.end))
      this.end = Math.min(shown + SLIDER_SPAN / 2, this.latest);
    this.#isAway = this.end < this.latest;
    this.start = Math.max(this.end - SLIDER_SPAN, this.earliest);
    const [, last] = this.span;

    Object.assign($("slider"), {
      max: (last - this.start) / HOUR,
      value: (shown - this.start) / HOUR,
    });
    const kind = this.isForecast ? t("Forecast") : this.time === null && t("Now");
    $("slider").ariaValueText = [kind, this.dates.hour(shown)].filter(Boolean).join(", ");
    $("future").hidden = last === this.end;
    $("track").style.setProperty("--now", (this.end - this.start) / (last - this.start) || 0);
    show(
      $("ends"),
      [this.start, last].map((time) => html("span", {}, this.dates.moment(time))),
    );
    // Setting any of these would wipe a date that is half typed.
    if (document.activeElement !== $("day")) {
      Object.assign($("day"), {
        min: this.dates.isoDay(this.earliest),
        max: this.dates.isoDay(this.#last),
        value: this.dates.isoDay(shown),
      });
    }
    for (const id of ["slider", "day", "play", "now"])
      $(id).disabled = this.earliest === this.#last && this.time === null;
    $("now").ariaPressed = this.time === null;
    $("play").textContent = this.#playing ? t("Pause") : t("Play");
  }
}
