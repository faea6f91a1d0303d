// Tells a contributor where a photo would help most, near where they are.
import { address, get } from "../common/api.js";
import { $, html, show } from "../common/dom.js";
import { t } from "../common/i18n.js";

const KM_A_DEGREE = 111.2;
const DIRECTIONS = [
  (km) => t("{km} km to the north", { km }),
  (km) => t("{km} km to the north-east", { km }),
  (km) => t("{km} km to the east", { km }),
  (km) => t("{km} km to the south-east", { km }),
  (km) => t("{km} km to the south", { km }),
  (km) => t("{km} km to the south-west", { km }),
  (km) => t("{km} km to the west", { km }),
  (km) => t("{km} km to the north-west", { km }),
];

export async function showWanted(place) {
  const wanted = await get("v1/wanted", { ...place, limit: 1 }).catch(() => null);
  if (wanted && !wanted.daylight)
    return show(
      $("wanted"),
      t("It is dark here now. Photos count only in daylight; reports count at any hour."),
    );
  const [best] = wanted?.cells ?? [];
  if (!best) return show($("wanted"));
  const north = (best.lat - place.lat) * KM_A_DEGREE;
  const east = (best.lon - place.lon) * KM_A_DEGREE * Math.cos((place.lat * Math.PI) / 180);
  const km = Math.hypot(north, east);
  const direction = DIRECTIONS.at(Math.round((4 * Math.atan2(east, north)) / Math.PI));
  const href = address("./", { region: place.region, lat: best.lat, lon: best.lon });
  const where = html("a", { href }, km < 0.7 ? t("right where you are") : direction(Math.round(km)));
  show(
    $("wanted"),
    // Translators: {where} is "right where you are", or a distance such as "3 km to the north".
    t("Nearby, a photo would help most {where}.", { where }),
    wanted.purpose === "teach" && [" ", t("A station is there, so it would teach the map to read photos.")],
  );
}
