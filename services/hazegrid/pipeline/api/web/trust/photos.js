// Shows the photo model's held-out accuracy.
import { $, html, show } from "../common/dom.js";
import { count } from "../common/format.js";
import { table } from "./table.js";

const VIEWS = {
  labelled_view: "A repeated view near a station",
  repeated_view: "A repeated view elsewhere",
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
        photos.ready ? "Some kinds of photo have passed the test, and are used on the map." : "Photos are not used on the map yet.",
      ),
    ),
    records.length > 0 &&
      table(
        ["Kind", "Photos", "Correlation", "Used"],
        records.map(([kind, name]) => [
          name,
          photos[kind].photos,
          photos[kind].correlation?.toFixed(2) ?? "–",
          photos[kind].error_factor ? "Yes" : "Not yet",
        ]),
      ),
  );
}
