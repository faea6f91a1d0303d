// The hourly mean of the city, or of the chosen district, drawn along the timeline.
import { $, html, show, svg } from "../common/dom.js";
import { HOUR, amount, sentences } from "../common/format.js";
import { t } from "../common/i18n.js";
import { colour, levelOf } from "../common/levels.js";

const HEIGHT = 100;
const MIN_TOP = 10; // µg/m³, so that clean air is not drawn as a peak

export class Curve {
  // `onPick` is given an hour to show.
  constructor(onPick) {
    this.onPick = onPick;
  }

  show({ curve, days, slider, scale, dates, region, district }) {
    const all = (curve?.time ?? []).map((time, i) => ({
      time: Date.parse(time),
      mean: curve.mean[i],
      disputed: curve.disputed[i],
    }));
    const [start, end] = days ? [all[0]?.time, all.at(-1)?.time] : slider;
    const hours = all.filter(({ time, mean }) => mean !== null && start <= time && time <= end);
    if (!hours.length) return [$("curve"), $("worst")].forEach((part) => show(part));
    const worst = hours.reduce((a, b) => (b.mean > a.mean ? b : a));
    const [count, top] = [(end - start) / HOUR, Math.max(worst.mean, MIN_TOP)];

    // One path for each level keeps a year of hours quick to draw.
    const paths = scale.levels.map(() => "");
    for (const { time, mean } of hours)
      paths[levelOf(scale, mean)] +=
        `M${(time - start) / HOUR - 0.5},${HEIGHT}v${(-Math.max((HEIGHT * mean) / top, 3)).toFixed(1)}h1V${HEIGHT}z`;
    // Along the slider, each bar is centred on its hour's position, so the first is cut in half.
    const [first, hoursWide] = days || !count ? [-0.5, count + 1] : [0, count];
    const box = { viewBox: `${first} 0 ${hoursWide} ${HEIGHT}`, preserveAspectRatio: "none" };
    show($("curve"), svg("svg", box, paths.map((d, level) => svg("path", { d, fill: colour(scale, level) }))));
    $("curve").onclick = ({ clientX }) => {
      const { left, width } = $("curve").getBoundingClientRect();
      this.onPick(start + Math.round(first + (hoursWide * (clientX - left)) / width) * HOUR);
    };

    const values = { place: district?.name ?? region.title, value: amount(worst.mean, scale), time: dates.moment(worst.time) };
    const words = sentences(
      t("Worst hour in {place}: a mean of {value} µg/m³ on {time}", values),
      worst.disputed && t("(disputed)"),
    );
    const button = { class: "link", "data-focus": "worst", "data-time": worst.time };
    show($("worst"), html("button", { ...button, onclick: () => this.onPick(worst.time) }, words));
  }
}
