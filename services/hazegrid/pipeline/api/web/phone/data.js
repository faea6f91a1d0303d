// The card that says what is kept about a visitor, and erases it.
import { get } from "../common/api.js";
import { $, notice, show } from "../common/dom.js";
import { sentences } from "../common/format.js";
import { t, tn } from "../common/i18n.js";
import { keep, recall } from "../common/storage.js";
import { allTokens, recoverTokens } from "./device.js";
import { Erasure } from "./erasure.js";
import { causeOf } from "./failures.js";

function copies() {
  const days = recall("privacy")?.copies_days;
  if (!days) return null;
  return tn(
    "Copies in the server’s message log cannot be erased, and expire within {count} day.",
    "Copies in the server’s message log cannot be erased, and expire within {count} days.",
    days,
  );
}

async function showCopies() {
  const fresh = await get("v1/devices/privacy").catch(() => null);
  if (fresh) keep("privacy", { copies_days: fresh.copies_days });
  show($("copies"), copies());
}

function erasureNotice({ done, hadToken, failure }) {
  if (done && !hadToken)
    return notice(t("This phone is cleared. It has no record of sending anything, so there was nothing to erase on the server."));
  if (done) return notice(sentences(t("Erased, from the server and from this phone."), copies()));
  if (!failure) return notice(t("Erasing…"));
  const remedy = failure.isTransient
    ? t("This page keeps asking, whenever it is open.")
    : t("Ask whoever runs this map.");
  const problem = t("Not yet erased from the server: {reason}.", causeOf(failure));
  return notice(sentences(problem, remedy), "warning");
}

// `onErased` clears what the rest of the page holds.
export function offerErasure({ live, read_only }, onErased) {
  const onProgress = (news) => show($("erasure"), erasureNotice(news));
  const erasure = new Erasure({ onErased, onProgress });
  const showCard = () => ($("data-card").hidden = (!live || read_only) && !allTokens().length);
  showCard();
  if (live && !allTokens().length) recoverTokens().then(showCard, () => {});
  if (live) showCopies();
  $("erase").onclick = () => $("confirm").showModal();
  $("confirm").onsubmit = ({ submitter }) => {
    if (submitter.value === "erase") erasure.begin();
  };
  erasure.start();
}
