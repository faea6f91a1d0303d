// Shows the photo model's held-out accuracy.
import { $, html, show } from "../common/dom.js";
import { sentences } from "../common/format.js";
import { number, t, tn } from "../common/i18n.js";
import { table } from "./table.js";

const VIEWS = {
  labelled_view: t("A repeated view near a station"),
  repeated_view: t("A repeated view elsewhere"),
  first_view: t("Any other photo"),
};

export function showPhotos(photos) {
  const records = Object.entries(VIEWS).filter(([kind]) => photos[kind]?.photos);
  const taken = photos.labelled_photos;
  show(
    $("photos"),
    html(
      "p",
      {},
      sentences(
        tn(
          "{count} photo was taken near a station.",
          "{count} photos were taken near a station.",
          taken,
        ),
        !photos.ready && t("No kind of photo has passed the test yet."),
      ),
    ),
    records.length > 0 &&
      table(
        [t("Kind of photo"), t("Photos"), t("Correlation"), t("Passed")],
        records.map(([kind, name]) => [
          name,
          number(photos[kind].photos),
          photos[kind].correlation === null ? "–" : number(photos[kind].correlation, 2),
          photos[kind].error_factor ? t("Yes") : t("No"),
        ]),
      ),
  );
}
