// The "Warn me" card, which shows, makes, changes and ends this phone's subscription.
import { address } from "../common/api.js";
import { $, html, notice, show } from "../common/dom.js";
import { MINUTE, sentences } from "../common/format.js";
import { t } from "../common/i18n.js";
import { keep, recall } from "../common/storage.js";
import { causeOf, explain } from "./failures.js";
import { askPermission, unsubscribe, whyNoPush, whyNotAllowed } from "./push.js";
import { endSubscription, fetchKey, renewSubscription, saveSubscription, subscription } from "./subscription.js";

const USUAL_LEVEL = 3; // on the national scales, the first at which some people should take care
const USUAL_QUIET = { start: "22:00", end: "07:00" };
const RENEW_EVERY = 10 * MINUTE;

// Two points of one cell may differ by their rounding.
const isSameCell = (a, b, { cell_degrees: [width, height] }) =>
  a.region === b.region && Math.abs(a.lat - b.lat) < height / 2 && Math.abs(a.lon - b.lon) < width / 2;

const messageOf = (failure) =>
  "status" in failure ? t("That did not work: {reason}.", causeOf(failure)) : explain(failure);

export class WarningsCard {
  #fields = $("warn-form").elements;
  #filledFrom = null;
  #message = null; // a notice about the last change
  #isBusy = false;
  #renewed = -Infinity;
  #renewalProblem = null;

  constructor(site, place) {
    Object.assign(this, { site, place });
  }

  start() {
    const { region, scales, deployment } = this.site;
    if (!deployment.live) return;
    // Warnings are on the city's scale, whichever the visitor has chosen to read the page by.
    const levels = scales.find(({ name }) => name === region.scale)?.levels ?? [];
    const option = ({ name }, below) => {
      const words = t("{level} (over {above} µg/m³)", { level: name, above: levels[below].highest });
      return html("option", { value: below + 2 }, words);
    };
    show(this.#fields.level, levels.slice(1).map(option));
    show($("quiet-zone"), t("These are local times in {city}.", { city: region.title }));
    this.#fields.quiet.onchange = () => this.draw();
    $("warn-form").onsubmit = (event) => {
      event.preventDefault();
      this.#change(() => this.#save(event.submitter === $("warn-move")));
    };
    $("warn-stop").onclick = () =>
      this.#change(() => endSubscription().then(() => t("You will get no more warnings.")));
    addEventListener("online", () => this.#renew());
    document.addEventListener("visibilitychange", () => document.hidden || this.#renew());
    setInterval(() => document.hidden || this.#renew(), MINUTE);
    this.#renew();
  }

  onErased() {
    this.#message = this.#renewalProblem = null;
    unsubscribe().catch(() => {}); // the next visit tries again
  }

  async #renew() {
    if (Date.now() - this.#renewed < RENEW_EVERY) return;
    this.#renewed = Date.now();
    try {
      const key = await fetchKey();
      keep("pushes", Boolean(key));
      this.draw();
      if (key && !whyNoPush()) await renewSubscription(key);
      this.#renewalProblem = null;
    } catch (failure) {
      if (failure.isTransient) this.#renewed = -Infinity;
      const isOffline = failure.status === 0; // which the page says already
      this.#renewalProblem =
        !isOffline && sentences(t("Your warnings could not be renewed, and may not arrive."), messageOf(failure));
    }
    this.draw();
  }

  // Runs `action`, and shows the sentence that it returns, or its error.
  async #change(action) {
    if (this.#isBusy) return;
    [this.#isBusy, this.#message] = [true, [t("One moment…")]];
    this.draw();
    this.#message = await action().then(
      (done) => {
        this.#renewalProblem = null;
        return [done];
      },
      (failure) => [messageOf(failure), "warning"],
    );
    this.#isBusy = false;
    this.draw();
  }

  async #save(isMove) {
    const { level, quiet, start, end } = this.#fields;
    const hours = quiet.checked ? { start: start.value, end: end.value } : null;
    if (hours && hours.start === hours.end)
      throw new Error(t("Quiet hours must start and end at different times."));
    const kept = subscription();
    const cell = kept?.region === this.site.region.name && !isMove ? kept : this.place.cell;
    await askPermission();
    await saveSubscription({ ...cell, level: Number(level.value), quiet: hours });
    return subscription() && t("Saved.");
  }

  draw() {
    const [{ region, deployment }, { cell }, kept] = [this.site, this.place, subscription()];
    const isOffered = deployment.live && recall("pushes") && !region.retired;
    $("warn-card").hidden = !isOffered && !(kept && deployment.live);
    $("warn-link").hidden = !isOffered || !cell;
    if ($("warn-card").hidden) return;

    const obstacle = isOffered ? whyNoPush() : t("Warnings cannot be changed here at the moment, and may not arrive.");
    const isHere = kept?.region === region.name;
    const mayMove = Boolean(kept && cell) && !isSameCell(kept, cell, region);
    const problem = obstacle || (kept && (whyNotAllowed() || this.#renewalProblem));
    const [text, kind] = this.#message ?? [];
    show($("warn-state"), kept ? this.#describe(kept, cell && !mayMove) : this.#invite(cell, obstacle));
    show($("warn-news"), problem && notice(problem, "warning"), text && text !== problem && notice(text, kind));
    $("warn-form").hidden = Boolean(obstacle) || !(cell || isHere);
    show($("warn-save"), kept ? t("Save changes") : t("Warn me"));
    $("warn-save").hidden = Boolean(kept) && !isHere;
    $("warn-move").hidden = !mayMove;
    $("warn-stop").hidden = !kept;
    this.#fill(isHere ? kept.level : USUAL_LEVEL, kept?.quiet ?? null);
    $("quiet-hours").hidden = $("quiet-hours").disabled = !this.#fields.quiet.checked;
  }

  #invite(cell, obstacle) {
    return sentences(
      t("Get a notification when the air at one place turns bad, even while this page is closed."),
      !cell && !obstacle && t("First use your location, or choose a place on the map."),
    );
  }

  #describe({ region, above, quiet }, isShown) {
    const city = this.site.deployment.regions.find(({ name }) => name === region)?.title ?? region;
    const words = isShown
      ? t("You will be warned when the air at this place goes over {above} µg/m³.", { above })
      : t("You will be warned when the air at your saved place in {city} goes over {above} µg/m³.", { city, above });
    const href = address("phone", { region, place: "saved" });
    return [
      html("b", {}, words),
      quiet && [" ", t("Quiet hours are from {start} to {end}.", quiet)],
      !isShown && [" ", html("a", { href }, t("Show that place"))],
    ];
  }

  // Leaves the form as the visitor has set it, until the subscription changes.
  #fill(level, quiet) {
    const [fields, source] = [this.#fields, JSON.stringify([level, quiet])];
    if (source === this.#filledFrom) return;
    this.#filledFrom = source;
    fields.level.value = Math.min(level, fields.level.length + 1);
    fields.quiet.checked = Boolean(quiet);
    ({ start: fields.start.value, end: fields.end.value } = quiet ?? USUAL_QUIET);
  }
}
