// The held-out record, and the last rebuild.
import { roundSteps } from "../common/axes.js";
import { $, html, show } from "../common/dom.js";
import { UNIT, count, percent, sentence } from "../common/words.js";
import { dailyChart } from "./days.js";

const figure = (title, value, unit, ...lines) =>
  html(
    "section",
    { class: "card figure" },
    html("h2", {}, title),
    html("p", { class: "big" }, value, html("small", {}, unit)),
    lines.map((line) => line && html("p", {}, line)),
  );

function errorFigure(week) {
  if (!week) return figure("Typical error", "Unknown", "", "No station has been held out yet.");
  const gain = 1 - week.error / week.interpolation_error;
  const beside =
    Math.abs(gain) >= 0.005
      ? `${percent(Math.abs(gain))} ${gain > 0 ? "less" : "more"} than`
      : "About the same as";
  return figure(
    "Typical error",
    week.error.toFixed(1),
    UNIT,
    week.interpolation_error != null && [
      html("b", {}, beside),
      ` ordinary kriging of the same readings, at ${week.interpolation_error.toFixed(1)}.`,
    ],
    `The mean over ${count(week.readings, "reading")}, in the last seven days that have any. It is the model’s error with photos but before the other sources, and may be larger far from stations. Kriging is the standard way to interpolate between them.`,
  );
}

function coverageFigure(week) {
  if (!week)
    return figure(
      "Inside the 90% range",
      "Unvalidated",
      "",
      "The ranges have not been checked yet.",
    );
  const judgement =
    week.readings < 200
      ? "Too few readings to judge by."
      : week.inside < 0.85
        ? "The ranges have been too narrow."
        : week.inside > 0.95
          ? "The ranges have been wider than needed."
          : "About as it should be.";
  return figure(
    "Inside the 90% range",
    percent(week.inside),
    "of readings",
    html("b", {}, judgement),
    "An honest range holds nine readings in ten.",
  );
}

function rebuildFigure({ last_rebuild: last, model_version, in_use_since }, dates) {
  if (!last)
    return figure(
      "Last rebuild",
      "None yet",
      "",
      "Until the first one, the map is interpolation with wide ranges.",
    );
  return figure(
    "Last rebuild",
    dates.shortDay(last.time),
    dates.clock(last.time),
    last.refused
      ? [html("b", {}, "Refused. "), sentence(last.refused)]
      : [html("b", {}, "In use."), ` Trained on ${count(last.rows, "row")}.`],
    in_use_since &&
      `The map has used model ${model_version} since ${dates.moment(in_use_since)}. It also learns from each new reading.`,
  );
}

export function showRecord({ week, days, ...record }, dates) {
  show($("figures"), errorFigure(week), coverageFigure(week), rebuildFigure(record, dates));
  const all = Object.values(days);
  show(
    $("errors"),
    dailyChart(
      days,
      [
        { name: `Hazegrid, ${UNIT}`, kind: "own", of: (day) => day.error },
        { name: "Ordinary kriging", kind: "rival", of: (day) => day.interpolation_error },
      ],
      roundSteps(Math.max(1, ...all.flatMap((day) => [day.error, day.interpolation_error]))),
    ),
  );
  const steps = all.some((day) => day.inside < 0.6) ? [0, 25, 50, 75, 100] : [60, 70, 80, 90, 100];
  show(
    $("coverage"),
    dailyChart(
      days,
      [{ name: "Per cent inside", kind: "own", of: (day) => 100 * day.inside }],
      steps,
      90,
    ),
  );
}
