// Links to the hour on the screen, as files.
import { address } from "../common/api.js";
import { $, html, show } from "../common/dom.js";
import { HOUR, iso } from "../common/format.js";

const FORMATS = { csv: "CSV", geojson: "GeoJSON", geotiff: "GeoTIFF", parquet: "Parquet" };

export function showDownloads({ region, time, metadata }) {
  const link = ([format, name]) => {
    const query = { region: region.name, start: iso(time), end: iso(time + HOUR), format };
    return [" ", html("a", { href: address("v1/export", query), download: "" }, name)];
  };
  show($("downloads"), metadata && ["Download this hour:", Object.entries(FORMATS).map(link)]);
}
