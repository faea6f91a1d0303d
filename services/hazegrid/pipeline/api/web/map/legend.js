// The legend: what the colours mean, and the symbols that are on the map.
import { $, html, show } from "../common/dom.js";
import { t } from "../common/i18n.js";
import { onColour } from "../common/levels.js";
import { staleTitle } from "../common/verdict.js";
import { eventSign } from "./pin-kinds.js";
import { faded } from "./shading.js";

const symbol = (mark, words) => html("li", {}, mark, words);
const swatch = (kind = "", style = {}) => html("i", { class: `swatch ${kind}`, style });
const pin = (kind, sign) => html("i", { class: `pin ${kind}`, "aria-hidden": "true" }, sign);

function title({ days, isForecast }, { kind }) {
  if (days) return t("Mean PM2.5, µg/m³");
  if (kind === "uncertainty") return isForecast ? t("Forecast uncertainty") : t("Uncertainty");
  return isForecast ? t("Forecast PM2.5, µg/m³") : t("PM2.5, µg/m³");
}

function colourNote({ kind, steps }) {
  if (kind === "uncertainty") return symbol(null, t("The 90% range, relative to the value plus 10 µg/m³"));
  if (kind === "differences")
    return symbol(null, t("These colours are fitted to this map. Light does not mean clean."));
  const { colour } = steps[(steps.length - 1) >> 1];
  const background = `linear-gradient(90deg, rgb(${colour}), rgb(${faded(colour, 1)}) 70%)`;
  return symbol(swatch("", { background }), t("Faded: far from any station"));
}

// `pins` are those on the map: only their symbols are explained.
export function showLegend(view, colouring, pins, isThinned) {
  const has = (kind) => pins.some((each) => each.kind.includes(kind));
  const isUnvalidated = colouring.kind === "uncertainty" && view.metadata?.validated === false;
  show(
    $("key-name"),
    title(view, colouring),
    isUnvalidated && [" ", html("span", { class: "tag caution" }, t("Unvalidated"))],
  );
  $("scale").hidden = colouring.kind !== "levels";
  show(
    $("legend"),
    colouring.steps.map(({ colour, range, name }) =>
      html("li", {}, html("b", { style: onColour(colour) }, range), html("span", {}, name)),
    ),
  );
  show(
    $("symbols"),
    colourNote(colouring),
    symbol(swatch(), view.days ? t("Too few hours") : staleTitle(view.isForecast)),
    !view.days && symbol(swatch("disputed"), t("Disputed")),
    has("reference") && symbol(pin("station"), t("Station")),
    has("low-cost") && symbol(pin("station low-cost"), t("Low-cost sensor")),
    pins.some(({ colour }) => colour) && symbol(null, t("A station’s colour is its own reading")),
    has("flagged") && symbol(pin("station flagged", "!"), t("Flagged station")),
    has("doubted") && symbol(pin("station doubted", "?"), t("Disputed reading")),
    has("muted") && symbol(pin("station muted", "–"), t("Muted station")),
    has("event") && symbol(pin("event", eventSign("smoke")), t("Reported smoke, dust, haze, clear air or jam")),
    has("wanted") && symbol(pin("wanted", "1"), t("Photo wanted")),
    has("alert") && symbol(pin("alert", "!"), t("Alert")),
    has("chance") && symbol(pin("chance", "!"), t("Forecast alert")),
    isThinned && symbol(null, t("Zoom in to see every station")),
  );
}
