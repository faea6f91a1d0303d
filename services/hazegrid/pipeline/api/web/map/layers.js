// Draws the layers of the map, and their legend.
import { $ } from "../common/dom.js";
import { isInService } from "../common/stations.js";
import { colouringOf } from "./colouring.js";
import { DistrictOutlines } from "./districts.js";
import { showLegend } from "./legend.js";
import { alertPin, eventPin, stationPin, wantedPin } from "./pin-kinds.js";
import { Pins } from "./pins.js";
import { Raster } from "./raster.js";
import { Stipple } from "./stipple.js";
import { Surface } from "./surface.js";
import { MAX_PINS, thin } from "./thinning.js";

const controls = (name) => $("layers").querySelectorAll(`[name=${name}]`);
export const isChecked = (name) => $("layers").querySelector(`[name=${name}]:checked`);

export class Layers {
  #view = null;
  #colouring = null;

  // `onChoose` is given a cell, or null.
  constructor({ deployment, region }, grid, onChoose) {
    $("layers").open = matchMedia("(min-width: 1100px)").matches;
    const credit = { text: deployment.tiles_credit, url: deployment.tiles_credit_url };
    // A simulated city lies on no real streets.
    const base = deployment.tiles && !region.simulated && { tiles: deployment.tiles, credit };
    this.surface = new Surface(grid, base, region.credits, onChoose);
    const { map } = this.surface;
    this.raster = new Raster(map, grid);
    this.outlines = new DistrictOutlines(map);
    this.stipple = new Stipple(map, grid);
    this.pins = new Pins(map, (lat, lon) => onChoose(grid.cellAt(lat, lon)));
    map.on("moveend", () => this.#view?.stations.length > MAX_PINS && this.#showPins());
  }

  mark({ cell, district }) {
    this.surface.mark(cell);
    const bounds = this.outlines.mark(district);
    if (bounds) this.surface.bringIntoView(bounds);
  }

  show(view) {
    const { days, isForecast, districts, summary } = (this.#view = view);
    this.#colouring = colouringOf(view, isChecked("colouring").value);
    this.raster.paint(this.#colouring.colours);
    this.stipple.show(summary.disputedCells);
    this.outlines.show(isChecked("districts") ? districts : null);
    this.#showPins();
    controls("districts")[0].parentElement.hidden = !districts.length;
    for (const name of ["events", "wanted"]) controls(name)[0].disabled = isForecast || Boolean(days);
    $("colourings").hidden = Boolean(days);
    $("layers-note").hidden = !isForecast;
  }

  #showPins() {
    const view = this.#view;
    const { pinned, isThinned } = thin(view.stations.filter(isInService), this.surface.map);
    const shown = [
      isChecked("stations") && pinned.map((station) => stationPin(station, view, this.#colouring)),
      isChecked("events") && view.events.map((event) => eventPin(event, view.dates)),
      isChecked("wanted") &&
        view.isNow &&
        view.wanted?.cells.map((cell, rank) => wantedPin(cell, rank, view.wanted)),
      view.alerts.map(alertPin),
    ]
      .flat()
      .filter(Boolean);
    this.pins.show(shown);
    showLegend(view, this.#colouring, shown, isThinned && isChecked("stations"));
  }
}
