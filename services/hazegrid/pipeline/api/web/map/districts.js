// The city's districts, and their outlines on the map.

// Reads the answer of /v1/districts.
export const districtsOf = ({ features }) =>
  features.map(({ properties: { name, cell_numbers: cells }, geometry }) => ({ name, geometry, cells }));

export class DistrictOutlines {
  #drawn = null;

  constructor(map) {
    // Dark on white, so that a line shows on every colour.
    const layers = (...classes) =>
      classes.map((className) =>
        L.geoJSON(null, { interactive: false, style: { className, fill: false } }).addTo(map),
      );
    this.all = layers("district-halo", "district");
    this.chosen = layers("district-halo chosen", "district chosen");
  }

  // Null hides them.
  show(districts) {
    if (districts === this.#drawn) return;
    this.#drawn = districts;
    for (const layer of this.all) layer.clearLayers().addData((districts ?? []).map((d) => d.geometry));
    for (const layer of this.chosen) layer.bringToFront();
  }

  // Returns the district's bounds, if one is given.
  mark(district) {
    for (const layer of this.chosen) layer.clearLayers().addData(district ? [district.geometry] : []);
    return district && this.chosen[0].getBounds();
  }
}
