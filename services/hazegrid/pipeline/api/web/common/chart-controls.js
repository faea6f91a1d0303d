// Lets a pointer or the keyboard move along a chart's hours, and pick one.
import { DAY } from "./format.js";

// Returns the attributes of the chart's SVG element. `x` places a time within its `width`. `pointAt`
// is given the hour to describe, or null. The keyboard starts from the hour `current`.
export function chartControls(hours, { x, width, current, highest, pointAt, onPick }) {
  let pointed = null;
  const point = (hour) => pointAt((pointed = hour));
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
    onpointermove: (event) => point(under(event)),
    onpointerleave: () => point(null),
    onblur: () => point(null),
    onclick: onPick && ((event) => onPick(under(event).time)),
    onkeydown(event) {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      const from = pointed ?? current ?? hours[0];
      if (event.key in keys) point(keys[event.key](from) ?? from);
      else if (event.key === "Enter") onPick?.(from.time);
      else return;
      event.preventDefault();
    },
  };
}
