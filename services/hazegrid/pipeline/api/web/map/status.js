// The line that says what the map is, and how old. It is always on the screen.
import { readingsAge } from "../common/age.js";
import { now } from "../common/api.js";
import { $, show } from "../common/dom.js";
import { HOUR, MINUTE, span } from "../common/format.js";

const GRACE = 5 * MINUTE; // for a new hour's first map

function state({
  deployment,
  region,
  time,
  isNow,
  connected,
  staleShare,
  typicalDispute,
  problem,
}) {
  if (problem) return ["warning", problem];
  if (time === null)
    return connected === false
      ? ["warning", "Connection lost"]
      : ["past", region.latest ? "Loading…" : "Waiting for the first reading…"];
  const origin = region.simulated ? "Simulated" : deployment.live ? "" : "Replay";
  const labelled = (kind, ...words) => [kind, [origin, ...words].filter(Boolean).join(" · ")];
  if (!isNow) return labelled("past", "Past hour");
  if (region.retired) return labelled("alarm", "Retired");
  const lost = connected === false && "Connection lost";
  if (staleShare > 0.5) return labelled("alarm", "Out of date", lost);
  if (lost) return labelled("warning", lost);
  if (deployment.live && now() > time + HOUR + GRACE) return labelled("warning", "Not updating");
  if (typicalDispute) return labelled("warning", !origin && "Live", "Mostly disputed");
  return origin ? labelled("past") : ["live", "Live"];
}

function age({ deployment, time, isNow, lag, received, connected }) {
  if (time === null) return "";
  if (!isNow) return deployment.live ? `began ${span(now() - time)} ago` : "not today’s air";
  const receivedAgo = `received ${span(now() - received)} ago`;
  if (!deployment.live) return `not today’s air · ${receivedAgo}`;
  return connected === false ? `${readingsAge(time, lag)} · ${receivedAgo}` : readingsAge(time, lag);
}

export function showStatus(view) {
  const [kind, words] = state(view);
  $("status").className = kind;
  show($("state"), words);
  show($("hour"), view.time !== null && view.dates.hour(view.time));
  show($("age"), age(view));
}
