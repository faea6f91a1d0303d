// Shows one place's air: the value, its uncertainty, and health advice.
import { html } from "./dom.js";
import { colour, depthIn, levelOf, paint } from "./levels.js";
import { amount, bounds, disputeReason, percent, sentences } from "./format.js";
import { t } from "./i18n.js";

// Names the origin of air that is not real or not today's, and is false for any other.
export const originLabel = ({ live }, { simulated }) =>
  simulated ? t("Simulated") : !live && t("Replay");

export const forecastLabel = ({ live }, { simulated }) =>
  simulated ? t("Simulated forecast") : live ? t("Forecast") : t("Replay forecast");

export const staleTitle = (isForecast) =>
  isForecast ? t("No current forecast") : t("No current data");

// `label` is a tag, such as "Replay", for an estimate that is not of the air now.
export function verdict(air, scale, label, deployment) {
  const tag = label && [" ", html("span", { class: "tag" }, label)];
  if (air.stale) {
    return html(
      "div",
      { class: "verdict stale" },
      html("p", { class: "level" }, staleTitle(air.forecast), tag),
      html(
        "p",
        {},
        air.forecast
          ? t("The readings near here are too old to go by. That does not mean that the air will be clean.")
          : t("The readings near here are too old to go by. That does not mean that the air is clean."),
      ),
    );
  }
  const level = levelOf(scale, air.pm25);
  const { name } = scale.levels[level];
  return html(
    "div",
    { class: "verdict" },
    html(
      "div",
      { class: "reading", style: paint(scale, level) },
      html("p", { class: "value" }, amount(air.pm25, scale)),
      html(
        "div",
        {},
        html("p", { class: "level" }, air.dispute ? t("{level}?", { level: name }) : name),
        html("p", {}, t("µg/m³ of PM2.5"), tag),
      ),
    ),
    air.byCamera &&
      html("p", { class: "quiet" }, t("The stations near here are silent. This estimate is from a camera.")),
    air.dispute > 0 &&
      html(
        "p",
        { class: "dispute" },
        html("b", {}, t("Disputed.")),
        " ",
        disputeReason(deployment, air),
      ),
    html(
      "div",
      { class: "advice" },
      air.dispute ? disputedAdvice(air, scale) : advice(scale.levels[level]),
    ),
  );
}

const adviceTo = (who, what) => html("p", {}, html("b", {}, who), " ", what);

const advice = ({ advice: { everyone, sensitive } }) =>
  everyone === sensitive
    ? adviceTo(t("Everyone:"), everyone)
    : [adviceTo(t("Most people:"), everyone), adviceTo(t("Sensitive groups:"), sensitive)];

// While an estimate is disputed, the safe advice is that for the top of its interval.
function disputedAdvice({ pm25, high }, scale) {
  const [own, worst] = [pm25, high].map((value) => scale.levels[levelOf(scale, value)]);
  const condition =
    own === worst
      ? t("If this value is right:")
      : t("It could be “{level}”. If so:", { level: worst.name });
  return [html("p", {}, condition), advice(worst)];
}

export const sensitiveGroups = ({ sensitive_groups: groups }) =>
  html("p", { class: "quiet" }, t("Sensitive groups: {groups}.", { groups }));

export function interval(air, scale) {
  const [best, level, worst] = [air.low, air.pm25, air.high].map((value) => levelOf(scale, value));
  // The probabilities apply only to the map's own scale.
  const worse =
    !air.forecast && // its chances are listed in full
    air.scale === scale.name &&
    air.level_probabilities?.slice(level + 1).reduce((a, b) => a + b, 0);
  const range = html("b", {}, t("between {low} and {high} µg/m³", bounds(air, scale)));
  const names = { best: scale.levels[best].name, worst: scale.levels[worst].name };
  return html(
    "div",
    { class: "interval" },
    html(
      "p",
      {},
      air.measured && !air.dispute
        ? t("Elsewhere in this cell, 90% likely {range}", { range })
        : t("90% likely {range}", { range }),
      " ",
      !air.validated && html("span", { class: "tag caution" }, t("Unvalidated")),
    ),
    ruler(air, scale),
    html(
      "p",
      { class: "quiet" },
      sentences(
        best === worst
          ? t("The whole range is in this level.")
          : t("It could be from “{best}” to “{worst}”.", names),
        worse >= 0.05 && t("The chance of a worse level is {chance}.", { chance: percent(worse) }),
        !air.validated && t("The range has not yet been tested against the stations’ readings."),
      ),
    ),
  );
}

// Draws the levels side by side, with the interval marked on top.
function ruler({ low, pm25, high }, scale) {
  const place = (value) => {
    const level = levelOf(scale, value);
    return (100 * (level + depthIn(scale, level, value))) / scale.levels.length;
  };
  return html(
    "div",
    { class: "ruler", "aria-hidden": "true" },
    scale.levels.map((_, level) => html("i", { style: { background: colour(scale, level) } })),
    html("span", { style: { left: `${place(low)}%`, right: `${100 - place(high)}%` } }),
    html("b", { style: { left: `${place(pm25)}%` } }),
  );
}
