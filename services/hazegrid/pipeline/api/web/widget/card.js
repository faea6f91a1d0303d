// Draws the widget, and shortens it until it fits its frame.
import { freshness, hoursBehind, presentTime, readingsAge } from "../common/age.js";
import { alertNotice, isOnForecast } from "../common/alerts.js";
import { address } from "../common/api.js";
import { $, html, notice, show } from "../common/dom.js";
import { amount, calendar, capital, sentences } from "../common/format.js";
import { asked, catalogue, t } from "../common/i18n.js";
import { levelOf } from "../common/levels.js";
import { originLabel, verdict } from "../common/verdict.js";
import { place } from "./air.js";

// Each step gives up more than the last. Warnings and labels are never given up.
const FITS = ["full", "small", "brief", "tiny", "no-advice"];
let fit = 0;

// `loaded` is the last answer of `loadAir`, if any. `failure` is set if there has been none since.
export function drawCard(loaded, failure, isOld) {
  const draw = () => {
    $("widget").className = FITS.slice(0, fit + 1).join(" ");
    drawParts(loaded ?? {}, failure, isOld, fit >= FITS.indexOf("brief"));
  };
  const overflows = () => $("widget").offsetHeight > innerHeight;
  for (fit = 0, draw(); overflows() && fit < FITS.length - 1; draw()) fit++;
}

function drawParts(loaded, failure, isOld, isBrief) {
  const { deployment, region, scales, air, alert, problem } = loaded;
  const warnings = [problem, failure && t("Offline: this cannot be updated.")].filter(Boolean);
  const notices = warnings.map((text) => notice(text, "warning"));
  show($("place"), region ? title(region, air) : t("Air quality"));
  drawFooter(region, air);
  if (!air) {
    show($("age"));
    show($("air"));
    show($("notices"), notices);
    return;
  }
  const [scale, dates] = [scales.find(({ name }) => name === region.scale), calendar(region.timezone)];
  const behind = hoursBehind(deployment, air.time);
  const { stale, byCamera } = freshness(air, air.lag, behind, region);
  const label = originLabel(deployment, air) || ((failure || isOld || behind > 0) && t("Last known"));
  const age = air.lag !== null && capital(readingsAge(air.time, air.lag));
  show(
    $("age"),
    deployment.live
      ? [dates.moment(air.time), age].filter(Boolean).join(" · ")
      : t("{hour}. This is not today’s air.", { hour: dates.hour(air.time) }),
  );
  show(
    $("air"),
    verdict({ ...air, stale, byCamera }, scale, label, isBrief ? {} : deployment),
    air.isArea && !stale && html("p", { class: "quiet" }, aboutTheArea(air, scale)),
  );
  const view = { dates, present: presentTime(deployment, air.time) };
  show($("notices"), alert && (isBrief ? briefAlert(alert) : alertNotice(alert, view)), notices);
}

function title({ title: city }, air) {
  if (air?.district) return t("{district}, {city}", { district: air.district, city });
  if (!air || air.isArea) return city;
  return t("{city} at {lat}, {lon}", { city, lat: place.lat.toFixed(3), lon: place.lon.toFixed(3) });
}

// A typical value must not hide a part of the area that is worse, or in doubt.
function aboutTheArea({ pm25, highest, disputed, disputed_cells: disputedCells }, scale) {
  const worst = levelOf(scale, highest);
  const values = { highest: amount(highest, scale), level: scale.levels[worst].name };
  return sentences(
    worst > levelOf(scale, pm25)
      ? t("This is typical of the area. In places it is {highest}: “{level}”.", values)
      : t("This is typical of the area."),
    !disputed && disputedCells > 0 && t("Disputed parts are left out."),
  );
}

function briefAlert(alert) {
  return isOnForecast(alert)
    ? notice(t("Forecast: {place} may pass {above} µg/m³.", alert), "forecast")
    : notice(t("Alert: {place} went over {above} µg/m³.", alert), "alarm");
}

function drawFooter(region, air) {
  const link = ({ text, url }) => html("a", { href: url, target: "_blank" }, text);
  const credits = (region?.credits ?? []).flatMap((each) => [" · ", link(each)]);
  show($("credits"), "Hazegrid", credits);
  $("translation-note").hidden = !catalogue.model_made;
  $("on-map").hidden = !region;
  $("on-map").href = address("./", { region: region?.name, ...(air && place), language: asked.get("language") });
}
