// Photos, reports and points.
import { now } from "../common/api.js";
import { $, html, notice, show } from "../common/dom.js";
import { REPORTS, iso } from "../common/format.js";
import { t } from "../common/i18n.js";
import { INSECURE, exactPosition } from "../common/position.js";
import { keep, recall } from "../common/storage.js";
import { asDevice, era } from "./device.js";
import { Outbox } from "./outbox.js";
import { GOOD_VIEW } from "./outcomes.js";
import { fromFile, fromViewfinder } from "./photo.js";
import { showScore } from "./score.js";
import { refusalNotice, sentItem } from "./sent.js";
import { takeFrame } from "./viewfinder.js";

const NO_CAMERA = t(
  "The camera is refused or busy. Allow it in the browser’s site settings, or use the camera app below.",
);

let scales = [];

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
  show($("sent"), outbox.items.map((item) => sentItem(item, scales)).reverse());
  showScore(recall("score") ?? {});
}

function showLastView() {
  const view = recall("view");
  $("first-view").hidden = Boolean(view);
  $("last-view").hidden = !view;
  show($("last-picture"), view && html("img", { src: view, alt: t("Your last view") }));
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

// Queues the contribution that `make` returns, or shows the error in `where`. Further taps are
// ignored until it has finished.
async function attempt(where, make) {
  if (where.ariaBusy === "true") return;
  where.ariaBusy = "true";
  show(where, notice(t("One moment…")));
  try {
    const began = era();
    const contribution = await make();
    if (contribution) {
      await outbox.add({ ...contribution, era: began });
      $("sent").firstElementChild?.scrollIntoView({ block: "nearest" });
    }
    show(where);
  } catch (failure) {
    show(where, refusalNotice(failure));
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

// Returns the reason why this server takes no contributions, or null if it takes them.
function whyClosed({ live, read_only }) {
  if (!live)
    return t("This server is playing a simulated city or past records, so it takes no photos or reports.");
  if (read_only)
    return t("This server is read-only: it shows the map, but takes no photos or reports.");
  return null;
}

// Drops the photos and reports that this tab holds from before an erasure.
export function dropErased() {
  outbox.dropErased();
  showLastView();
}

// Returns whether the server takes contributions.
export function startContributing(site) {
  const closed = whyClosed(site.deployment);
  scales = site.scales;
  show($("closed"), closed ? notice(closed) : !isSecureContext && notice(INSECURE, "warning"));
  $("contribute").hidden = Boolean(closed);
  if (closed) return false;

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
  return true;
}
