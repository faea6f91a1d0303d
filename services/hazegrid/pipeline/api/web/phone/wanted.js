// Tells a contributor where a photo would help most, near where they are.
import { address, get } from "../common/api.js";
import { $, html, show } from "../common/dom.js";

const KM_A_DEGREE = 111.2;
const BEARINGS = [
  "north",
  "north-east",
  "east",
  "south-east",
  "south",
  "south-west",
  "west",
  "north-west",
];

export async function showWanted(place) {
  const wanted = await get("v1/wanted", { ...place, limit: 1 }).catch(() => null);
  if (wanted && !wanted.daylight)
    return show(
      $("wanted"),
      "It is dark here now. Photos count only in daylight; reports count at any hour.",
    );
  const [best] = wanted?.cells ?? [];
  if (!best) return show($("wanted"));
  const north = (best.lat - place.lat) * KM_A_DEGREE;
  const east = (best.lon - place.lon) * KM_A_DEGREE * Math.cos((place.lat * Math.PI) / 180);
  const km = Math.hypot(north, east);
  const bearing = BEARINGS.at(Math.round((4 * Math.atan2(east, north)) / Math.PI));
  const href = address("./", { region: place.region, lat: best.lat, lon: best.lon });
  show(
    $("wanted"),
    "Nearby, a photo would help most ",
    html("a", { href }, km < 0.7 ? "right where you are" : `about ${Math.round(km)} km ${bearing}`),
    wanted.purpose === "teach" ? ", beside a station, to teach the map to read photos." : ".",
  );
}
