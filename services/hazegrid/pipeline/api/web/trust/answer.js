// Answers "can I trust this map?" in plain words, with the four figures that it rests on.
import { $, html, show } from "../common/dom.js";
import { UNIT, amount, percent, sentences } from "../common/format.js";
import { number, t, tn } from "../common/i18n.js";
import { levelOf } from "../common/levels.js";
import { periodLine } from "./days.js";
import { FORECAST_GRADES, missedRises } from "./forecasts.js";
import { forecastGrade, outage, rangeGrade, testsGrade } from "./grades.js";

const GRADES = {
  good: t("Mostly, yes."),
  rough: t("As a rough guide."),
  poor: t("Only with caution."),
  short: t("It is too early to say."),
  untested: t("It is too early to say."),
  old: t("We cannot say: the tests are old."),
};

// Each has a headline, which replaces that of the tests, and a reason.
const NOT_NOW = t("Not right now.");
const OUTAGES = {
  simulated: [t("No: this city is simulated."), t("These figures say nothing about real air.")],
  retired: [NOT_NOW, t("This map is no longer updated.")],
  stopped: [NOT_NOW, t("This map is no longer updated.")],
  silent: [NOT_NOW, t("No station has a recent, usable reading.")],
  depleted: [
    GRADES.poor,
    t("Most of the usual stations are missing, so the map may be worse than in its tests."),
  ],
};

// The limits that need a sentence of their own.
const LIMITS = {
  range: t("The map is less certain than it says."),
  stations: t("Very few stations could be tested."),
  days: t("The tests cover less than a week."),
};

const RANGES = {
  few: t("Too few tests to judge"),
  poor: t("Below the aim of 90%"),
  narrow: t("Below the aim of 90%"),
  right: t("The aim is 90%"),
  wide: t("Above the aim of 90%"),
};

const NOT_TESTED = t("Not tested yet");

export function showAnswer(trust, city) {
  const [{ grade, limits }, problem] = [testsGrade(trust, city), outage(trust, city)];
  const [headline, reason] = OUTAGES[problem] ?? [GRADES[grade]];
  const {
    record: { week },
    week_context: context,
  } = trust;
  const isReplay = !city.live && !city.simulated;
  $("answer").dataset.grade = problem ?? grade;
  show(
    $("answer"),
    isReplay &&
      html("p", { class: "notice" }, t("This is a replay of past records, not today’s air.")),
    html("h2", {}, headline),
    reason && html("p", {}, html("b", {}, reason)),
    grade === "untested"
      ? html("p", {}, t("The map has not yet been tested against a station."))
      : [
          html(
            "p",
            {},
            sentences(
              errorInWords(week, context, city),
              rangeInWords(week),
              ...limits.map((each) => LIMITS[each]),
            ),
          ),
          context.readings?.by_references === false &&
            html(
              "p",
              {},
              t(
                "It was tested against low-cost sensors, not reference stations. If they all read too high or too low, so does the map.",
              ),
            ),
          periodLine(context, week.readings, context.readings && testedStations(context.readings)),
        ],
  );
  show($("figures"), figures(trust, city));
}

function errorInWords(week, { readings }, { scale }) {
  const error = number(week.error, 1);
  if (!readings) return t("In tests, the map was off by {error} µg/m³ on average.", { error });
  return t(
    "In tests, the map was off by {error} µg/m³ on average, while the air averaged {mean} µg/m³ (“{level}”).",
    {
      error,
      mean: amount(readings.mean, scale),
      level: scale.levels[levelOf(scale, readings.mean)].name,
    },
  );
}

const rangeInWords = ({ inside }) =>
  t("The range that it gives held the real reading {share} of the time.", {
    share: percent(inside),
  });

const testedStations = ({ by_references, tested_stations: count }) =>
  by_references
    ? tn("{count} reference station", "{count} reference stations", count)
    : tn("{count} low-cost sensor", "{count} low-cost sensors", count);

// `value` is a list for a number, or a string for words.
const figure = (anchor, title, value, remark) =>
  html(
    "a",
    { class: "card figure", href: `#${anchor}`, "data-focus": title },
    html("span", { class: "name" }, title),
    html("span", { class: Array.isArray(value) ? "big" : "words" }, value),
    remark && html("span", { class: "remark" }, remark),
  );

function figures(trust, city) {
  const [{ week }, mean] = [trust.record, trust.week_context?.readings?.mean];
  const small = (text) => html("small", {}, text);
  return [
    figure(
      "tests",
      t("Typical error"),
      week ? [number(week.error, 1), " ", small(UNIT)] : NOT_TESTED,
      week &&
        mean >= 1 &&
        t("{share} of the average reading", { share: percent(week.error / mean) }),
    ),
    figure(
      "tests",
      t("Inside the range"),
      week ? [percent(week.inside)] : NOT_TESTED,
      week && RANGES[rangeGrade(week)],
    ),
    figure(
      "stations",
      t("Stations in use"),
      [number(trust.stations_in_use), " ", small(`/ ${number(trust.stations)}`)],
      trust.stations_in_use < trust.stations && t("The rest are silent, faulty or in doubt"),
    ),
    figure(
      "forecasts",
      t("Forecasts"),
      FORECAST_GRADES[forecastGrade(trust.forecasts, city)],
      missedRises(trust.forecasts, city),
    ),
  ];
}
