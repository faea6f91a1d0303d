// The Leaflet map: its base, and choosing a cell by pointer or keyboard.
import { $, html } from "../common/dom.js";
import { t } from "../common/i18n.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const STRIDE = 5; // cells, with Shift

// Leaflet takes a credit as markup, so its text is escaped first.
const markupOf = ({ text, url }) =>
  (url ? html("a", { href: url }, text) : html("span", {}, text)).outerHTML;

export class Surface {
  #chosen = null;

  // `onChoose` is given a cell, or null.
  constructor(grid, base, credits, onChoose) {
    const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)").matches;
    const map = L.map("map", {
      zoomSnap: 0,
      keyboard: false,
      zoomControl: false,
      maxZoom: 16,
      zoomAnimation: !reducedMotion,
      attributionControl: Boolean(base || credits.length),
    });
    Object.assign(this, { map, grid });

    // The map's box changes with the layout, not only with the window.
    let isMoved = false;
    const fit = () => {
      const beside = $("layers").open && innerWidth >= 1100 ? $("layers").offsetWidth + 10 : 0;
      map.invalidateSize({ animate: false });
      if (!isMoved)
        map.fitBounds(grid.bounds, {
          paddingTopLeft: [10, 10],
          paddingBottomRight: [10 + beside, 10],
          animate: false,
        });
    };
    fit();
    map.setMinZoom(map.getZoom() - 2);
    new ResizeObserver(fit).observe($("map"));
    for (const event of ["pointerdown", "wheel", "keydown"])
      $("map").addEventListener(event, () => (isMoved = true), { passive: true, capture: true });

    L.control.zoom({ zoomInTitle: t("Zoom in"), zoomOutTitle: t("Zoom out") }).addTo(map);
    L.control.scale({ imperial: false }).addTo(map);
    map.attributionControl?.setPrefix(false);
    for (const credit of credits) map.attributionControl.addAttribution(markupOf(credit));
    if (base) {
      // Over the cells, in grey, so that streets show and the colours still match the legend.
      map.createPane("streets");
      const attribution = base.credit.text && markupOf(base.credit);
      L.tileLayer(base.tiles, { attribution, pane: "streets" })
        .on("tileload", () => $("map").classList.add("has-streets"))
        .addTo(map);
    }

    this.outline = L.marker([0, 0], { interactive: false, keyboard: false, zIndexOffset: 2000 });
    map.on("zoomend", () => this.#outline());
    map.on("click", ({ latlng }) => onChoose(grid.cellAt(latlng.lat, latlng.lng)));
    $("map").onkeydown = (event) => {
      if (event.target !== $("map") || event.ctrlKey || event.metaKey || event.altKey) return;
      const { key, shiftKey } = event;
      const { lat, lng } = map.getCenter();
      const from = this.#chosen ?? grid.cellAt(lat, lng) ?? grid.mapped.indexOf(1);
      if (key in ARROWS)
        onChoose(grid.step(from, ...ARROWS[key].map((way) => way * (shiftKey ? STRIDE : 1))));
      else if (key === "Enter") onChoose(from);
      else if (key === "Escape") onChoose(null);
      else if (key === "+" || key === "=") map.zoomIn();
      else if (key === "-") map.zoomOut();
      else return;
      event.preventDefault();
    };
  }

  mark(cell) {
    this.#chosen = cell;
    this.#outline();
    if (cell !== null) this.map.panInside(this.outline.getLatLng(), { padding: [8, 8] });
  }

  // Pans to an area that is partly out of sight, and zooms out if it does not fit.
  bringIntoView(bounds) {
    if (!this.map.getBounds().contains(bounds))
      this.map.fitBounds(bounds, { maxZoom: this.map.getZoom(), animate: false });
  }

  // Draws the chosen cell's outline, with a minimum size so that it can always be found.
  #outline() {
    if (this.#chosen === null) return this.outline.remove();
    const bounds = this.grid.boundsOf(this.#chosen);
    const width =
      this.map.project(bounds.getNorthEast()).x - this.map.project(bounds.getSouthWest()).x;
    const side = Math.max(width + 6, 18);
    this.outline
      .setIcon(L.divIcon({ className: "outline", iconSize: [side, side] }))
      .setLatLng(bounds.getCenter())
      .addTo(this.map);
  }
}
