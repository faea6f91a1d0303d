// Draws the air at the page's place. An answer that may no longer hold is marked, with its age.
import { freshness, hoursBehind, presentTime, readingsAge } from "../common/age.js";
import { address, now } from "../common/api.js";
import { chart } from "../common/chart.js";
import { $, notice, show } from "../common/dom.js";
import { HOUR, MINUTE, calendar, capital, span } from "../common/format.js";
import { t } from "../common/i18n.js";
import { scaleChoice } from "../common/levels.js";
import { precisionOf } from "../common/position.js";
import { forecastLabel, interval, originLabel, sensitiveGroups, verdict } from "../common/verdict.js";
import { showAlerts } from "./alerts.js";
import { causeOf } from "./failures.js";
import { outlook } from "./forecast.js";

const CHART_HOURS = 24;
const POSITION_HOLDS = 5 * MINUTE;

export class AirCard {
  #drawn = null; // what the charts were last drawn from

  constructor(site, place, updates) {
    Object.assign(this, { site, place, updates });
    this.scale = scaleChoice($("scale"), site, () => this.draw());
    this.dates = calendar(site.region.timezone);
  }

  draw() {
    const { answer } = this.updates.air.state;
    const { chosen, located, cell, isLocating } = this.place;
    const { name, title } = this.site.region;
    show($("air-title"), chosen ? t("Chosen place") : t("The air here"));
    show($("air-place"), this.#whose(title));
    show($("locate"), isLocating ? t("Finding you…") : located ? t("Refresh") : t("Use my location"));
    $("locate").classList.toggle("primary", !cell);
    const problems = this.#problems().map((text) => notice(text, "warning"));
    show($("air-problem"), problems);
    $("air-invitation").hidden = Boolean(cell);
    $("air-loading").hidden = !cell || Boolean(answer) || problems.length > 0;
    $("air-found").hidden = $("air-detail").hidden = $("air-more").hidden = !answer;
    show($("air-on-map"), cell ? t("See it on the map") : t("Choose a place on the map"));
    $("air-on-map").href = address("./", cell ?? { region: name });
    showAlerts(this.updates.alerts, this.site, this.dates);
    if (answer) this.#drawAir(answer);
  }

  get #hasMoved() {
    const { located, problem } = this.place;
    return Boolean(located) && (Boolean(problem) || now() - located.time > POSITION_HOLDS);
  }

  #whose(city) {
    const { chosen, located } = this.place;
    if (chosen) return t("{city}: a place that you chose, not your location", { city });
    if (!located) return city;
    if (!this.#hasMoved) return t("{city}, where you are", { city });
    return t("{city}, where you were {age} ago", { city, age: span(now() - located.time) });
  }

  #problems() {
    const [{ region }, { problem, located, cell }] = [this.site, this.place];
    const poll = cell ? this.updates.air : this.updates.alerts;
    const { failure } = poll.state;
    const ofServer = () => {
      if (region.retired) return t("This map is retired, and gets no new readings.");
      if (poll.isAbsent) return t("There is no map of this place at the moment.");
      if (failure) return t("This page cannot be updated: {reason}.", causeOf(failure));
      return poll.isSlow && !poll.isCurrent && t("The server is not answering.");
    };
    return [problem, located && precisionOf(located, region).doubt, ofServer()].filter(Boolean);
  }

  #drawAir({ estimate, lag, hours }) {
    const [{ deployment, region }, { dates }, scale] = [this.site, this, this.scale()];
    const { air: poll, forecast } = this.updates;
    const time = Date.parse(estimate.time);
    const behind = hoursBehind(deployment, time);
    const air = { ...estimate, ...freshness(estimate, lag, behind, region) };
    const isOld = !poll.isCurrent || behind > 0 || this.#hasMoved;
    const label = originLabel(deployment, estimate) || (isOld && t("Last known"));
    const age = deployment.live
      ? capital(readingsAge(time, lag))
      : t("{hour}. This is not today’s air.", { hour: dates.hour(time) });
    const checked = t("Checked {age} ago", { age: span(now() - poll.state.fetched) });

    show($("air"), verdict(air, scale, label, deployment));
    show($("air-age"), age, !poll.isCurrent && ` · ${checked}`);
    show($("air-detail"), !air.stale && interval(air, scale));
    show($("air-groups"), sensitiveGroups(scale));
    show($("air-forecast-label"), forecastLabel(deployment, estimate));

    const { fetched, failure } = forecast.state;
    const drawn = [poll.state.fetched, fetched, failure?.status, behind, scale.name].join();
    if (drawn === this.#drawn) return;
    this.#drawn = drawn;
    const view = { scale, dates, deployment };
    const [end, present] = [time + behind * HOUR, presentTime(deployment, time)];
    show($("air-forecast"), outlook(forecast, { ...view, air, present, region }));
    show($("air-chart"), chart(hours, { ...view, start: end - CHART_HOURS * HOUR, end, marked: time }));
  }
}
