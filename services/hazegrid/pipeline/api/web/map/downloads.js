// Links to the hour or the period on the screen, as files.
import { address } from "../common/api.js";
import { $, html, show } from "../common/dom.js";
import { HOUR, iso } from "../common/format.js";
import { t } from "../common/i18n.js";

const NAMES = { csv: "CSV", geojson: "GeoJSON", geotiff: "GeoTIFF", parquet: "Parquet", netcdf: "NetCDF" };
const MAX_CELL_HOURS = 3_000_000; // for a download of every hour; the server refuses much more

export function showDownloads({ region, time, metadata, isForecast, periodQuery: period, means, districts, scale }) {
  const line = (title, query, ...formats) =>
    html(
      "p",
      {},
      title,
      formats.map((format) => {
        const href = address("v1/export", { region: region.name, ...query, format });
        return [" ", html("a", { href, download: "" }, NAMES[format])];
      }),
    );
  if (period) {
    return show(
      $("downloads"),
      means && [
        html("h2", {}, t("Download this period")),
        line(t("Each cell’s mean:"), { ...period, per: "period" }, "csv", "geojson", "geotiff"),
        districts.length > 0 && [
          line(t("Each district’s mean:"), { ...period, per: "period", districts: true }, "csv", "geojson"),
          line(t("Each district by day:"), { ...period, per: "day", districts: true }, "csv"),
        ],
        line(t("The city by hour:"), { ...period, city: true }, "csv"),
        means.hours * means.cells.length <= MAX_CELL_HOURS &&
          line(t("Every cell by hour:"), period, "parquet", "netcdf"),
      ],
    );
  }
  const hour = metadata && { start: iso(time), end: iso(time + HOUR), forecast: isForecast || null };
  const title = isForecast ? t("Download this hour’s forecast:") : t("Download this hour:");
  const image = hour && { region: region.name, time: hour.start, forecast: hour.forecast, scale: scale.name };
  const links = hour && line(title, hour, "csv", "geojson", "geotiff", "parquet");
  links?.append(" ", html("a", { href: address("v1/map.png", image), download: "" }, "PNG"));
  show($("downloads"), links);
}
