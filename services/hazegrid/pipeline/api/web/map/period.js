// The choice of a period to average over. `days` has its first and last local dates, as `from` and
// `to`, or is null while the map shows one hour.
import { $ } from "../common/dom.js";
import { DAY, HOUR, iso } from "../common/format.js";
import { t } from "../common/i18n.js";

const USUAL_DAYS = 30;
const MAX_DAYS = 365;
const MAX_CELL_DAYS = 8_000_000; // the server averages no more

const shifted = (day, days) => iso(Date.parse(day) + days * DAY).slice(0, 10);
const isDate = (text) => /^\d{4}-\d\d-\d\d$/.test(text) && Date.parse(text) > 0 && shifted(text, 0) === text;
const [earlier, later] = [(a, b) => (a < b ? a : b), (a, b) => (a > b ? a : b)];

export class Period {
  days = null;
  #stored = null; // the `from` and `to` of the days that have maps, and the `earliest` and `latest` hours
  #shownDay = null;

  constructor(dates, grid, onChange) {
    const maxDays = Math.min(Math.floor(MAX_CELL_DAYS / grid.count), MAX_DAYS);
    Object.assign(this, { dates, maxDays, onChange });
    $("mode").onclick = () => {
      if (!this.days) return this.open({ from: shifted(this.#shownDay, 1 - USUAL_DAYS), to: this.#shownDay });
      this.close();
      onChange();
    };
    // The other end gives way, so that the period is never empty or too long.
    const whenValid = (input, daysOf) => () => input.value && input.validity.valid && this.open(daysOf(input.value));
    $("from").onchange = whenValid($("from"), (from) => ({
      from,
      to: earlier(later(this.days.to, from), shifted(from, maxDays - 1)),
    }));
    $("to").onchange = whenValid($("to"), (to) => ({
      from: later(earlier(this.days.from, to), shifted(to, 1 - maxDays)),
      to,
    }));
  }

  // The period as the API takes it. The server reads a date on the city's clocks. Hours
  // before the first map and after the newest are left out, or they would count as missing.
  get query() {
    const [{ from, to }, stored] = [this.days, this.#stored];
    return {
      start: from === stored.from ? iso(stored.earliest) : from,
      end: to === stored.to ? iso(stored.latest + HOUR) : shifted(to, 1),
    };
  }

  follow({ time, earliest, latest }) {
    if (!latest) return;
    const [from, to, shown] = [earliest, latest, time ?? latest].map(this.dates.isoDay);
    [this.#stored, this.#shownDay] = [{ from, to, earliest, latest }, earlier(shown, to)];
    $("mode").disabled = false;
  }

  // Shows the days of a period that have maps. Returns false, and does nothing, if there are none.
  open({ from, to }) {
    if (!this.#stored || !isDate(from) || !isDate(to)) return false;
    const days = { from: later(from, this.#stored.from), to: earlier(to, this.#stored.to) };
    if (days.from > days.to || days.to > shifted(days.from, this.maxDays)) return false;
    this.days = days;
    this.#draw();
    this.onChange();
    return true;
  }

  close() {
    this.days = null;
    this.#draw();
  }

  #draw() {
    $("timeline").classList.toggle("means", Boolean(this.days));
    $("mode").textContent = this.days ? t("One hour") : t("Means");
    // Setting any of these would wipe a date that is half typed.
    for (const name of this.days ? ["from", "to"] : [])
      if (document.activeElement !== $(name))
        Object.assign($(name), { min: this.#stored.from, max: this.#stored.to, value: this.days[name] });
  }
}
