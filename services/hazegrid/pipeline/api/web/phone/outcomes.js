// Says what became of a photo or a report. The server's `reason` is English, so its `code` is used.
import { amount, sentences } from "../common/format.js";
import { t, tn } from "../common/i18n.js";
import { ifEnglish } from "./failures.js";

// The outcomes of a photo that showed a usable view.
export const GOOD_VIEW = ["used", "new-view", "no-photo-model"];

const HEADINGS = {
  used: t("On the map"),
  "new-view": t("Kept"),
  "no-photo-model": t("Kept"),
  counted: t("Counted"),
  duplicate: t("Counted already"),
  pending: t("Received"),
};

// A heading and a sentence, by what is kept of a photo that is not on the map.
const KEPT = {
  training: [t("Kept, to learn from"), t("Its measurements are kept to teach the model, as a station is nearby.")],
  baseline: [t("Kept, to compare with"), t("Its measurements are kept only to compare later photos of this view with.")],
  no: [t("Not kept"), t("You have sent enough of this view in this hour.")],
};

const TOO_OLD = t("It is too old. Send a new one.");
const REASONS = {
  used: t("The photo is on the map."),
  "new-view": t("This view has too few photos from other days."),
  "no-photo-model": t("There is no photo model here yet."),
  counted: t("Thank you. It counts once others here agree."),
  duplicate: t("You have reported this here already."),
  pending: t("Thank you. It will be counted shortly."),
  "no-time": t("The photo does not say when it was taken. Take a new one."),
  "no-position": t("The photo does not say where it was taken. Take a new one."),
  "outside-region": t("No map covers this place."),
  retired: t("This map is retired, and gets no new readings."),
  "too-old": TOO_OLD,
  "too-late": TOO_OLD,
  ahead: t("Its time is in the future. Check the phone’s clock."),
  "seen-before": t("This picture has been sent before. Take a new one."),
  limit: t("The map cannot take more from here for now."),
  "impossible-travel": t("This phone was too far from here at about that time. Check its clock and its location."),
  blocked: t("This map does not take photos or reports from this phone."),
  erased: t("It is from before your data was erased."),
  "too-large": t("The photo is too large. Send a smaller one."),
  unreadable: t("The file is not a photo, or is damaged. Send a JPEG, HEIC, PNG or WebP."),
  screenshot: t("This looks like a screenshot or a drawing. Send a photo from the camera."),
  night: t("It was too dark. Take the photo in daylight."),
  "close-up": t("This looks like a close-up. Aim at the farthest buildings or hills, with sky above them."),
  "no-sky": t("No sky can be made out. Fill the top half with sky, over a distant skyline."),
  indoors: t("This looks like a room or a wall. Go outside, and aim at a distant skyline."),
  blurred: t("The photo is blurred. Wipe the lens, focus on the distance and hold still."),
};

// Some reasons give a limit that depends on the server. It is found by its unit.
const LIMITS = {
  km: (km) => t("Photos of a distant skyline, taken on several days within {km} km of a station, teach the model.", { km }),
  hours: (hours) => tn("The limit is {count} hour.", "The limit is {count} hours.", hours),
  MB: (size) => t("The limit is {size} MB.", { size }),
  megapixels: (size) => t("The limit for this kind of file is {size} megapixels.", { size }),
};
const WITH_LIMIT = ["no-photo-model", "too-old", "too-late", "too-large"];

function limitIn({ code, reason }) {
  const [, value, unit] = reason?.match(/(\d+(?:\.\d+)?) (km|hours|MB|megapixels)\b/) ?? [];
  return WITH_LIMIT.includes(code) && unit && LIMITS[unit](Number(value));
}

function estimateThen({ estimate }, scales) {
  if (!estimate || estimate.stale) return null;
  const value = amount(estimate.pm25, scales.find(({ name }) => name === estimate.scale));
  return sentences(
    t("The estimate for that place was then {value} µg/m³.", { value }),
    estimate.disputed && t("That estimate was disputed."),
  );
}

function reasonOf(outcome) {
  if (outcome.isForgotten) return t("The server no longer has its outcome.");
  const known = REASONS[outcome.code];
  if (known) return sentences(known, limitIn(outcome));
  return ifEnglish(outcome.reason) || t("The server refused it.");
}

const pointsNote = ({ use }) => use && !use.can_earn_points && t("It earns no points.");

// Describes a good photo that the model could not read.
function describeUnread(outcome) {
  const { code, use } = outcome;
  const [heading, kept] = KEPT[use.kept];
  const [why, advice] =
    code === "new-view"
      ? [REASONS[code], t("Take the same view again on other days.")]
      : [use.model_ready ? t("The photo model here cannot read this kind of photo yet.") : REASONS[code], limitIn(outcome)];
  return [use.kept === "no" ? "bad" : "good", heading, sentences(why, kept, pointsNote(outcome), advice)];
}

// Returns "good" or "bad", a heading and an explanation.
export function describeOutcome(outcome, scales) {
  if (outcome.use && ["new-view", "no-photo-model"].includes(outcome.code)) return describeUnread(outcome);
  return [
    outcome.code in HEADINGS ? "good" : "bad",
    HEADINGS[outcome.code] ?? t("Not used"),
    sentences(estimateThen(outcome, scales) ?? reasonOf(outcome), pointsNote(outcome)),
  ];
}
