// The photo model's track record.
import { $, html, show } from "../common/dom.js";
import { count } from "../common/words.js";
import { table } from "./table.js";

const VIEWS = {
  labelled_view: "A view by a station",
  repeated_view: "A repeated view",
  first_view: "Any other photo",
};

export function showPhotos(photos) {
  const records = Object.entries(VIEWS).filter(([kind]) => photos[kind]?.photos);
  show(
    $("photos"),
    html(
      "p",
      {},
      `${count(photos.labelled_photos, "photo")} taken beside a station. `,
      html(
        "b",
        {},
        photos.ready ? "Some kinds have earned a say." : "Photos do not move the map yet.",
      ),
    ),
    records.length > 0 &&
      table(
        ["Kind", "Photos", "Correlation", "Say"],
        records.map(([kind, name]) => [
          name,
          photos[kind].photos,
          photos[kind].correlation?.toFixed(2) ?? "–",
          photos[kind].error_factor ? "Yes" : "Not yet",
        ]),
      ),
  );
}
