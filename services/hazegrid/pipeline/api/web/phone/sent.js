// The list of what this phone has sent, and what became of it.
import { html } from "../common/dom.js";
import { REPORTS, UNIT, amount, calendar, sentence, span } from "../common/format.js";

const dates = calendar();

// The outcomes of a photo that showed a usable view.
export const GOOD_VIEW = ["used", "new-view", "no-photo-model"];

const HEADINGS = {
  used: "On the map",
  "new-view": "Kept as a new view",
  "no-photo-model": "Kept, to learn from",
  counted: "Counted",
  duplicate: "Counted already",
  pending: "Received",
};

const TIPS = {
  blurred: "Hold still, and let the camera focus on the distance.",
  "no-sky": "Fill the top half with sky.",
  indoors: "Open the window, or step outside.",
  "close-up": "Aim at the farthest buildings or hills that you can see.",
};

function progress({ outcome, receipt, held, due, unreached, unsaved }) {
  if (outcome) {
    const { code, reason, estimate } = outcome;
    const value =
      estimate &&
      !estimate.stale &&
      `The estimate for that place was then ${amount(estimate.pm25)} ${UNIT}${estimate.disputed ? ", which was disputed" : ""}.`;
    return [
      code in HEADINGS ? "good" : "bad",
      HEADINGS[code] ?? "Not used",
      value || sentence(reason),
      TIPS[code],
    ];
  }
  const keeping = unsaved
    ? "Keep this page open: the browser would not store it."
    : "It is kept on this phone.";
  if (receipt)
    return [
      "waiting",
      "Sent",
      unreached || held
        ? "Its outcome will show when the server answers."
        : "It is being looked at…",
    ];
  if (held)
    return ["waiting", "Waiting its turn", held, `Next try in ${span(due - Date.now())}.`, keeping];
  if (unreached)
    return [
      "waiting",
      "Waiting for a connection",
      keeping,
      "It will go by itself while this page is open.",
    ];
  return ["waiting", "Sending…"];
}

export function sentItem(item) {
  const [state, heading, ...lines] = progress(item);
  const name = item.kind === "photo" ? "Photo" : REPORTS[item.fields.type];
  return html(
    "li",
    { class: state },
    item.view ? html("img", { src: item.view, alt: "" }) : html("span", { class: "thumb" }, name),
    html(
      "div",
      {},
      html("b", {}, heading),
      html("p", {}, lines.filter(Boolean).join(" ")),
      html("p", { class: "quiet" }, `${name}, ${dates.moment(item.id)}`),
    ),
  );
}
