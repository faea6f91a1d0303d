// Asks the server about the city, the district or the position that the widget's address names.
import { hoursBehind } from "../common/age.js";
import { standingAlerts, worstFirst } from "../common/alerts.js";
import { get, now } from "../common/api.js";
import { asked, t } from "../common/i18n.js";
import { askedPosition, describeSite, regionAt, reopenFor } from "../common/site.js";

const MAX_QUOTED = 40; // characters
const quoted = (...names) => names.map((name) => (asked.get(name) ?? "").slice(0, MAX_QUOTED)).join(", ");

const hasPosition = Boolean(asked.get("lat") || asked.get("lon"));
export const place = hasPosition ? askedPosition : { district: asked.get("district") || null };

// Returns the site with the `air` and the worst `alert`, or with a `problem` to show in their place.
// Throws if the server gives no answer.
export async function loadAir() {
  const site = await describeSite(asked.get("region"));
  if (!asked.get("region")) {
    const only = onlyRegion(site.deployment);
    if (!only) return { problem: t("The widget’s address must name a city that has a map here.") };
    if (only !== site.region) return reopenFor(only);
  } else if (!site.isWanted) {
    return { problem: t("There is no map of “{asked}” here.", { asked: quoted("region") }) };
  }
  const problem = problemOf(site.region);
  return { ...site, ...(problem ? { problem } : await fetchAir(site)) };
}

function onlyRegion(deployment) {
  const live = deployment.regions.filter(({ retired }) => !retired);
  return live.length === 1 ? live[0] : regionAt(deployment, askedPosition);
}

function problemOf(region) {
  if (region.retired) return t("This map is retired, and gets no new readings.");
  if (hasPosition && !regionAt({ regions: [region] }, place))
    return t("The place “{asked}” is not on the map of {city}.", { asked: quoted("lat", "lon"), city: region.title });
  return !region.latest && t("Waiting for the first reading…");
}

async function fetchAir({ deployment, region }) {
  const query = { region: region.name };
  const [found, standing] = await Promise.all([
    get(hasPosition ? "v1/estimate" : "v1/area", { ...query, ...place }).catch((failure) => {
      if (failure.status !== 404) throw failure;
    }),
    standingAlerts(region.name),
  ]);
  if (!found && place.district)
    return { problem: t("There is no district “{asked}” on this map.", { asked: quoted("district") }) };
  if (!found) return { problem: t("There is no map of this place at the moment.") };
  const time = Date.parse(found.time);
  // The server has aged the readings to the present. The page goes on ageing them by the clock.
  const lag = found.evidence_age_hours === null ? null : found.evidence_age_hours - hoursBehind(deployment, time);
  const air = { pm25: found.typical, ...found, time, lag, isArea: !hasPosition };
  return { air, alert: worstFirst(standing)[0], fetched: now() };
}
