// The slider, the day and Play. `time` is the hour asked for, or null to follow the newest.
import { pause } from "../common/api.js";
import { $, html, show } from "../common/dom.js";
import { HOUR } from "../common/format.js";

const SLIDER_SPAN = 72 * HOUR; // the period that the slider covers
const PLAY_SPAN = 24 * HOUR; // how far back Play starts when the newest hour is shown
const FRAME = 450;

export class Timeline {
  time = null;
  end = null; // the slider's last hour
  #playing = null;
  #isAway = false; // the slider has left the newest hours, and stays where it is

  // `onMove` resolves once the hour is shown.
  constructor(dates, timeZone, onMove) {
    Object.assign(this, { dates, onMove });
    const parts = new Intl.DateTimeFormat("en-GB", {
      timeZone,
      year: "numeric",
      month: "2-digit",
      day: "2-digit",
    });
    this.dayOf = (time) => parts.format(time).split("/").reverse().join("-");
    $("slider").oninput = () => this.go(this.start + $("slider").value * HOUR);
    $("now").onclick = () => this.go(null);
    $("play").onclick = () => (this.#playing ? this.#stop() : this.#play());
    $("day").onchange = () =>
      $("day").value && $("day").validity.valid && this.go(this.#onDay($("day").value));
  }

  setRange(earliest, latest) {
    Object.assign(this, { earliest: Math.min(earliest, this.earliest ?? latest), latest });
    this.#draw();
  }

  go(time) {
    this.#stop();
    return this.#move(time);
  }

  #move(time) {
    this.time = time === null || time >= this.latest ? null : Math.max(time, this.earliest);
    this.#draw();
    return this.onMove();
  }

  // The same time of day as is shown. A day of 23 or 25 hours can put it an hour out.
  #onDay(day) {
    const shown = this.time ?? this.latest;
    return shown + Date.parse(day) - Date.parse(this.dayOf(shown));
  }

  async #play() {
    const turn = (this.#playing = {});
    let next = this.time === null ? this.latest - PLAY_SPAN : this.time + HOUR;
    do {
      await Promise.all([this.#move(next), pause(FRAME)]);
      next = this.time + HOUR;
    } while (this.#playing === turn && this.time !== null);
    if (this.#playing === turn) this.#stop();
  }

  #stop() {
    this.#playing = null;
    $("play").textContent = "Play";
  }

  #draw() {
    const shown = this.time ?? this.latest;
    if (shown >= this.latest - SLIDER_SPAN && (this.time === null || !this.#isAway))
      this.end = this.latest;
    else if (!(this.end - SLIDER_SPAN <= shown && shown <= this.end))
      this.end = Math.min(shown + SLIDER_SPAN / 2, this.latest);
    this.#isAway = this.end < this.latest;
    this.start = Math.max(this.end - SLIDER_SPAN, this.earliest);

    Object.assign($("slider"), {
      max: (this.end - this.start) / HOUR,
      value: (shown - this.start) / HOUR,
    });
    $("slider").ariaValueText = this.dates.hour(shown);
    show(
      $("ends"),
      [this.start, this.end].map((time) => html("span", {}, this.dates.moment(time))),
    );
    // Setting any of these would wipe a date that is half typed.
    if (document.activeElement !== $("day")) {
      Object.assign($("day"), {
        min: this.dayOf(this.earliest),
        max: this.dayOf(this.latest),
        value: this.dayOf(shown),
      });
    }
    for (const id of ["slider", "day", "play", "now"])
      $(id).disabled = this.earliest === this.latest;
    $("now").ariaPressed = this.time === null;
    $("play").textContent = this.#playing ? "Pause" : "Play";
  }
}
