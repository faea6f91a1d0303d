// Draws the pins that pin-kinds.js describes, with their tooltips and labels.
import { html } from "../common/dom.js";

const LABEL = { letter: 6.4, height: 16, gap: 10, longest: 140, room: [24, 14] }; // pixels

export class Pins {
  #markers = new Map();

  constructor(map, onPick) {
    Object.assign(this, { map, onPick });
    map.on("moveend", () => this.#thinLabels());
  }

  // Keeps the markers that have not changed, so that an open tooltip stays open.
  show(pins) {
    const wanted = new Map(
      pins.map((pin) => [JSON.stringify([pin.kind, pin.lat, pin.lon, pin.sign, pin.label]), pin]),
    );
    for (const [key, marker] of this.#markers) {
      if (wanted.has(key)) continue;
      this.#markers.delete(key);
      marker.remove();
    }
    for (const [key, pin] of wanted) {
      if (!this.#markers.has(key)) this.#markers.set(key, this.#marker(pin));
      const marker = Object.assign(this.#markers.get(key), { pin });
      const { classList, style } = marker.getElement().querySelector(".pin");
      classList.toggle("coloured", Boolean(pin.colour));
      style.background = pin.colour ? `rgb(${pin.colour})` : "";
    }
    this.#thinLabels();
  }

  #marker({ kind, lat, lon, sign, label }) {
    // Leaflet would take a string for markup, so it is given only nodes.
    const content = html(
      "div",
      {},
      html("i", { class: `pin ${kind}`, "aria-hidden": "true" }, sign),
      label && html("span", { class: "label" }, label),
    );
    const icon = L.divIcon({ html: content, className: "pin-holder", iconSize: [0, 0] });
    const lines = () =>
      html(
        "div",
        {},
        marker.pin.lines.filter(Boolean).map((line) => html("p", {}, line)),
      );
    const marker = L.marker([lat, lon], {
      icon,
      keyboard: false,
      zIndexOffset: kind.includes("station") ? 0 : 1000,
    }).bindTooltip(lines, { direction: "top", offset: [0, -10] });
    return marker.on("click", () => this.onPick(lat, lon)).addTo(this.map);
  }

  // Shows the station names that have room. Without a base map, they are the only landmarks.
  #thinLabels() {
    const markers = [...this.#markers.values()];
    const points = markers.map((marker) => this.map.latLngToContainerPoint(marker.getLatLng()));
    const taken = points
      .filter((_, i) => !markers[i].pin.kind.includes("low-cost"))
      .map((point) => L.bounds(point.subtract([5, 5]), point.add([5, 5])));
    markers.forEach((marker, i) => {
      const label = marker.getElement().querySelector(".label");
      if (!label) return;
      const corner = points[i].add([LABEL.gap, -LABEL.height / 2]);
      const letters = [...label.textContent].reduce(
        (sum, letter) => sum + (letter > "\u2e7f" ? 2 : 1),
        0,
      );
      const box = L.bounds(
        corner,
        corner.add([Math.min(letters * LABEL.letter, LABEL.longest) + LABEL.gap, LABEL.height]),
      );
      label.hidden = box.max.x > this.map.getSize().x || taken.some((other) => other.overlaps(box));
      if (!label.hidden)
        taken.push(L.bounds(box.min.subtract(LABEL.room), box.max.add(LABEL.room)));
    });
  }
}
