// The list of what this phone has sent, and what became of it.
import { html } from "../common/dom.js";
import { REPORTS, calendar, sentences, span } from "../common/format.js";
import { t } from "../common/i18n.js";
import { explain, ifEnglish } from "./failures.js";
import { describeOutcome } from "./outcomes.js";

const dates = calendar();

// Returns a heading, and the sentences to put below it.
function progress({ receipt, held, due, unreached, unsaved }) {
  const keeping = unsaved
    ? t("Keep this page open: the browser would not store it.")
    : t("It is kept on this phone.");
  if (receipt && (unreached || held))
    return [t("Sent"), t("Its outcome will show when the server answers.")];
  if (receipt) return [t("Sent"), t("It is being looked at…")];
  if (held)
    return [
      t("Waiting its turn"),
      ifEnglish(held) || t("The server cannot take it yet."),
      t("Next try in {wait}.", { wait: span(due - Date.now()) }),
      keeping,
    ];
  if (unreached)
    return [t("Waiting for a connection"), keeping, t("It will go by itself while this page is open.")];
  return [t("Sending…")];
}

export function sentItem(item, scales) {
  const [state, heading, ...lines] = item.outcome
    ? describeOutcome(item.outcome, scales)
    : ["waiting", ...progress(item)];
  const name = item.kind === "photo" ? t("Photo") : REPORTS[item.fields.type];
  return html(
    "li",
    { class: state },
    item.view ? html("img", { src: item.view, alt: "" }) : html("span", { class: "thumb" }, name),
    html(
      "div",
      {},
      html("b", {}, heading),
      html("p", {}, sentences(...lines)),
      html("p", { class: "quiet" }, `${item.fileName || name} · ${dates.moment(item.id)}`),
    ),
  );
}

// Says why something was not sent and, for a file, which one it was.
export const refusalNotice = (failure) =>
  html(
    "li",
    { class: "notice warning refusal" },
    failure.view && html("img", { src: failure.view, alt: "" }),
    html("div", {}, explain(failure), failure.fileName && html("p", { class: "quiet" }, failure.fileName)),
  );
