// Shows each fixed camera's state and held-out accuracy. No frame is ever shown.
import { now } from "../common/api.js";
import { $, html, show } from "../common/dom.js";
import { span } from "../common/format.js";
import { number, t } from "../common/i18n.js";
import { english, facts } from "./table.js";

const STAGES = {
  new: t("Finding its skyline"),
  "no-skyline": t("It sees no skyline"),
  learning: t("Learning"),
  "in-use": t("In use, but not yet validated"),
  validated: t("Validated"),
};
const FAULTS = {
  moved: t("It has been moved"),
  frozen: t("Its picture is frozen"),
  wet: t("Its lens is wet or covered"),
  dirty: t("Its lens is dirty"),
  fog: t("There is fog"),
  unreadable: t("Its pictures are damaged"),
};
const REFERENCES = { station: t("A station"), map: t("The map") };

const camera = (record, { live, dates }) => {
  const last = Date.parse(record.last_frame);
  return [
    html("h3", {}, english(record.name)),
    facts([
      [t("State"), STAGES[record.stage]],
      [t("Why it is not used now"), FAULTS[record.fault]],
      [t("Last picture"), live ? t("{age} ago", { age: span(now() - last) }) : dates.moment(last)],
      [t("Compared with"), REFERENCES[record.compared_with]],
      [t("Days compared"), record.days > 0 && number(record.days)],
      [t("Correlation"), record.correlation !== null && number(record.correlation, 2)],
    ]),
  ];
};

export function showCameras(records, city) {
  $("cameras").hidden = records.length === 0;
  show($("camera-list"), records.map((record) => camera(record, city)));
}
