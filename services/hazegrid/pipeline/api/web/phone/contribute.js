// Photos, reports, points and erasure.
import { get, now } from "../common/api.js";
import { $, html, notice, show } from "../common/dom.js";
import { keep, recall } from "../common/storage.js";
import { INSECURE, exactPosition } from "../common/position.js";
import { REPORTS, count, iso, sentence } from "../common/format.js";
import { allTokens, asDevice, era, recoverTokens } from "./device.js";
import { Erasure } from "./erasure.js";
import { Outbox } from "./outbox.js";
import { fromFile, fromViewfinder } from "./photo.js";
import { GOOD_VIEW, sentItem } from "./sent.js";
import { takeFrame } from "./viewfinder.js";

const NO_CAMERA =
  "The camera is refused or busy. Allow it in the browser’s site settings, or use the camera app below.";
const NO_TOKEN =
  "This phone is cleared. It has no record of sending anything, so there was nothing to erase on the server.";

const outbox = new Outbox({
  onChange: showSent,
  onOutcome({ outcome, view }) {
    if (view && GOOD_VIEW.includes(outcome.code)) keep("view", view);
    showLastView();
    updateScore();
  },
});

function showSent() {
  $("sent-card").hidden = !outbox.items.length;
  show($("sent"), outbox.items.map(sentItem).reverse());
  const { points = 0, photos = 0, reports = 0 } = recall("score") ?? {};
  show(
    $("score"),
    html("b", {}, count(points, "point")),
    ` from ${count(photos, "photo")} and ${count(reports, "report")}`,
  );
}

function showLastView() {
  const view = recall("view");
  $("first-view").hidden = Boolean(view);
  $("last-view").hidden = !view;
  show($("last-picture"), view && html("img", { src: view, alt: "Your last view" }));
}

// A server with many regions needs this long to count a device's first contribution.
const RECOUNT_WAIT = 7000;

async function updateScore({ recount = true } = {}) {
  if (!outbox.items.length) return;
  const began = era();
  const score = await asDevice("v1/devices/me").catch(() => null);
  if (score && began === era()) keep("score", score);
  if (recount && score && !score.photos && !score.reports) {
    setTimeout(updateScore, RECOUNT_WAIT, { recount: false });
  }
  showSent();
}

async function showPrivacy() {
  const fresh = await get("v1/devices/privacy").catch(() => null);
  if (fresh) keep("privacy", fresh);
  show($("privacy"), recall("privacy")?.privacy);
}

// Queues the contribution that `make` returns, or shows the error in `where`. Further taps are
// ignored until it has finished.
async function attempt(where, make) {
  if (where.ariaBusy === "true") return;
  where.ariaBusy = "true";
  show(where, notice("One moment…"));
  try {
    const began = era();
    const contribution = await make();
    if (contribution) {
      await outbox.add({ ...contribution, era: began });
      $("sent").firstElementChild?.scrollIntoView({ block: "nearest" });
    }
    show(where);
  } catch (failure) {
    show(where, notice(sentence(failure.message), "warning"));
  }
  where.ariaBusy = "false";
}

async function takePhoto() {
  const place = await exactPosition(); // fail before the user has framed the view
  const frame = await takeFrame(recall("view")).catch(() => Promise.reject(new Error(NO_CAMERA)));
  return frame && fromViewfinder(frame, place);
}

function offerFiles(button, input, isCamera) {
  let opened = null;
  button.onclick = () => {
    opened = isCamera ? Date.now() : null;
    input.click();
  };
  input.onchange = async () => {
    const [file] = input.files;
    if (file) await attempt($("photo-problem"), () => fromFile(file, opened));
    input.value = "";
  };
}

async function report(form) {
  const fields = { type: form.elements.type.value, time: iso(now()), ...(await exactPosition()) };
  form.reset();
  return { kind: "report", fields };
}

function erasureNotice({ done, hadToken, failure }) {
  const days = recall("privacy")?.copies_days;
  const copies = days ? ` Copies in the server’s message log expire within ${days} days.` : "";
  if (done && !hadToken) return notice(NO_TOKEN);
  if (done) return notice(`Erased, from the server and from this phone.${copies}`);
  if (!failure) return notice("Erasing…");
  const remedy = failure.isTransient
    ? "This page keeps asking, whenever it is open."
    : "Ask whoever runs this map.";
  return notice(`Not yet erased from the server: ${failure.message}. ${remedy}`, "warning");
}

function offerErasure(isLive, isClosed) {
  const erasure = new Erasure({
    onErased() {
      outbox.dropErased();
      showLastView();
    },
    onProgress: (news) => show($("erasure"), erasureNotice(news)),
  });
  const showCard = () => ($("data-card").hidden = isClosed && !allTokens().length);
  showCard();
  if (isLive && !allTokens().length) recoverTokens().then(showCard, () => {});
  if (isLive) showPrivacy();
  $("erase").onclick = () => $("confirm").showModal();
  $("confirm").onsubmit = ({ submitter }) => {
    if (submitter.value === "erase") erasure.begin();
  };
  erasure.start();
}

// Returns the reason why this server takes no contributions, or null if it takes them.
function whyClosed({ live, read_only }) {
  if (!live)
    return "This server is playing a simulated city or past records, so it takes no photos or reports.";
  if (read_only)
    return "This server is read-only: it shows the map, but takes no photos or reports.";
  return null;
}

export function startContributing(deployment) {
  const closed = whyClosed(deployment);
  show($("closed"), closed ? notice(closed) : !isSecureContext && notice(INSECURE, "warning"));
  $("contribute").hidden = Boolean(closed);
  offerErasure(deployment.live, Boolean(closed));
  if (closed) return;

  $("take").onclick = () => attempt($("photo-problem"), takePhoto);
  offerFiles($("use-camera-app"), $("camera-file"), true);
  offerFiles($("use-gallery"), $("gallery-file"), false);
  $("forget-view").onclick = () => {
    keep("view", null);
    showLastView();
  };
  show(
    $("reports"),
    Object.entries(REPORTS).map(([type, name]) =>
      html(
        "label",
        {},
        html("input", { type: "radio", name: "type", value: type, required: "" }),
        html("span", {}, name),
      ),
    ),
  );
  $("report").onsubmit = (event) => {
    event.preventDefault();
    attempt($("report-problem"), () => report(event.target));
  };
  showLastView();
  outbox.start().then(() => updateScore());
  document.addEventListener("visibilitychange", () => document.hidden || updateScore());
  setInterval(() => outbox.items.some(({ held, outcome }) => held && !outcome) && showSent(), 1000);
}
