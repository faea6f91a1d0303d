// Shows the map's error at held-out stations day by day, and the state of its model.
import { roundSteps } from "../common/axes.js";
import { $, html, show } from "../common/dom.js";
import { UNIT } from "../common/format.js";
import { number, t } from "../common/i18n.js";
import { dailyChart } from "./days.js";
import { english, facts } from "./table.js";

const [AIM, LOW_COVERAGE] = [90, 0.6];
// Translators: the standard statistical method for estimating values between stations.
const KRIGING = t("Ordinary kriging, the standard method");

export function showRecord({ days, ...record }, dates) {
  const all = Object.values(days);
  show($("model-record"), modelFacts(record, dates));
  $("days").hidden = !all.length;
  if (!all.length) return;
  const own = (of) => ({ name: t("This map"), kind: "own", of });
  show(
    $("errors"),
    dailyChart(
      days,
      [
        own((day) => day.error),
        { name: KRIGING, kind: "rival", of: (day) => day.interpolation_error },
      ],
      roundSteps(Math.max(1, ...all.flatMap((day) => [day.error, day.interpolation_error]))),
    ),
  );
  const isLow = all.some((day) => day.inside < LOW_COVERAGE);
  const steps = isLow ? [0, 25, 50, 75, 100] : [60, 70, 80, 90, 100];
  show($("coverage"), dailyChart(days, [own((day) => 100 * day.inside)], steps, AIM));
}

function modelFacts(
  { week, last_rebuild: last, model_version, in_use_since, out_of_bag_error },
  dates,
) {
  const error = (value) => value != null && `${number(value, 1)} ${UNIT}`;
  const inUse = in_use_since
    ? t("Number {version}, since {time}", {
        version: model_version,
        time: dates.moment(in_use_since),
      })
    : t("None yet, so the map only interpolates between stations");
  return [
    facts([
      [t("Typical error"), error(week?.error)],
      [KRIGING, error(week?.interpolation_error)],
      // Translators: a random forest's score on the rows that each tree was not trained on.
      [t("Out-of-bag score (0 is best)"), out_of_bag_error !== null && number(out_of_bag_error, 3)],
      [t("Model in use"), inUse],
      [t("Last retraining"), last && dates.moment(last.time)],
      [t("Training examples"), last && number(last.rows)],
      [t("Why the new model was rejected"), last?.refused && english(last.refused)],
    ]),
    html(
      "p",
      { class: "quiet" },
      t("The tests cover the model and photos, but not the corrections from other sources."),
    ),
  ];
}
