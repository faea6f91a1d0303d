// The widget that other sites embed. It polls, as a stream for each of their visitors would cost
// the server far more.
import "./no-storage.js";
import { now } from "../common/api.js";
import { MINUTE } from "../common/format.js";
import { loadAir } from "./air.js";
import { drawCard } from "./card.js";

const [REFRESH, RETRY, CURRENT_FOR] = [MINUTE, MINUTE / 4, 2 * MINUTE];
let [loaded, failure, timer, isLoading] = [null, null, null, false];

function draw() {
  if (loaded || failure) drawCard(loaded, failure, now() - loaded?.fetched > CURRENT_FOR);
}

async function refresh() {
  if (isLoading || (document.hidden && loaded)) return;
  clearTimeout(timer);
  draw(); // after a sleep, the old value must not look current while the new one loads
  isLoading = true;
  try {
    [loaded, failure] = [await loadAir(), null];
  } catch (error) {
    failure = error;
  }
  isLoading = false;
  timer = setTimeout(refresh, failure ? Math.max(failure.wait || 0, RETRY) : REFRESH);
  draw();
}

document.addEventListener("visibilitychange", refresh);
addEventListener("online", refresh);
addEventListener("resize", draw);
refresh();
