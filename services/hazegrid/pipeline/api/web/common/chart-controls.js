// Lets a pointer or the keyboard move along a chart's hours, and pick one.
import { DAY } from "./format.js";

let focusedTime = null; // the hour that the keyboard is on; it outlasts a redraw of the chart

// Returns the attributes of the chart's SVG element. `x` places a time within its `width`. `pointAt`
// is given the hour to describe, or null. The keyboard starts from the hour `current`.
export function chartControls(hours, { x, width, current, highest, pointAt, onPick }) {
  const focused = () => hours.find(({ time }) => time === focusedTime);
  const nearest = (gap) => hours.reduce((a, b) => (Math.abs(gap(b)) < Math.abs(gap(a)) ? b : a));
  const under = ({ clientX, currentTarget }) => {
    const box = currentTarget.getBoundingClientRect();
    return nearest(({ time }) => x(time) - ((clientX - box.left) * width) / box.width);
  };
  const keys = {
    ArrowLeft: (from) => hours[hours.indexOf(from) - 1],
    ArrowRight: (from) => hours[hours.indexOf(from) + 1],
    PageDown: (from) => nearest(({ time }) => time - from.time + DAY),
    PageUp: (from) => nearest(({ time }) => time - from.time - DAY),
    Home: () => hours[0],
    End: () => hours.at(-1),
    h: () => highest,
    H: () => highest,
  };
  return {
    role: "application",
    tabindex: 0,
    "data-focus": "chart",
    onpointermove: (event) => pointAt(under(event)),
    onpointerleave: () => pointAt(null),
    onfocus: () => focused() && pointAt(focused()),
    onblur({ target }) {
      pointAt(null);
      setTimeout(() => target.isConnected && (focusedTime = null));
    },
    onclick: onPick && ((event) => onPick(under(event).time)),
    onkeydown(event) {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      const from = focused() ?? current ?? hours[0];
      if (event.key in keys) {
        focusedTime = (keys[event.key](from) ?? from).time;
        pointAt(focused());
      } else if (event.key === "Enter") onPick?.(from.time);
      else return;
      event.preventDefault();
    },
  };
}
