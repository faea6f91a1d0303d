// Loads and holds what the map page shows of the chosen cell.
import { hoursOf } from "../common/chart.js";
import { $ } from "../common/dom.js";
import { HOUR, iso } from "../common/format.js";
import { latestOnly } from "./latest.js";

const GAP = 300;
const LEAD_IN = 12 * HOUR;

export class CellData {
  past = null; // for the chart: the `cell`, the period's `start` and `end`, and `hours` or a `problem`
  future = null; // the cell's answer from /v1/forecast, as `point`
  point = null; // the cell's answer from /v1/estimate, which has the index
  #period = null;

  constructor(page) {
    this.page = page;
  }

  // The chart ends with the newest map, unless the hour shown would then fall off its start. It
  // then starts just before that hour, and stays there while it holds the hour shown.
  #chartPeriod({ time, earliest, latest }) {
    const [length, shown, last] = [$("period").value * HOUR, time ?? latest, this.#period];
    if (shown >= latest - length) return { start: latest - length, end: latest };
    if (last?.end - last?.start === length && last.start <= shown && shown <= last.end) return last;
    const start = Math.max(shown - LEAD_IN, earliest);
    return { start, end: start + length };
  }

  load = latestOnly(async () => {
    const { ask, grid, chosen, onChange } = this.page;
    const { cell, timeline, period } = chosen;
    if (cell === null || period.days || !timeline.latest) return;
    this.loadForecast();
    const [place, { start, end }] = [grid.placeOf(cell), (this.#period = this.#chartPeriod(timeline))];
    try {
      const answer = await ask("history", { ...place, start: iso(start), end: iso(end + HOUR) });
      this.past = { cell, start, end, hours: hoursOf(answer) };
    } catch ({ message }) {
      if (this.past?.cell !== cell) this.past = { cell, problem: message };
    }
    onChange();
    const time = this.page.shownTime;
    if (!this.past.hours?.some((hour) => hour.time === time)) return;
    const query = { ...place, time: iso(time), scale: chosen.scale().name };
    this.point = await ask("estimate", query).catch(() => null);
    onChange();
  }, GAP);

  loadForecast = latestOnly(async () => {
    const { ask, grid, chosen, forecasts, onChange } = this.page;
    const [{ cell }, { version }] = [chosen, forecasts];
    if (cell === null || (this.future?.cell === cell && this.future.version === version)) return;
    const point = version && (await ask("forecast", grid.placeOf(cell)).catch(() => null));
    this.future = point && { cell, version, point };
    onChange();
  }, GAP);
}
