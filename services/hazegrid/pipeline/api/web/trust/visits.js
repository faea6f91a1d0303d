// Words what is known of a station, and why it needs a visit.
import { percent, sentences } from "../common/format.js";
import { locale, number, t } from "../common/i18n.js";
import { english } from "./table.js";

const SIGNED = new Intl.NumberFormat(locale, { style: "percent", signDisplay: "exceptZero" });
export const signedPercent = (share) => SIGNED.format(share);

const total = (flagged) => flagged.reduce((sum, { hours }) => sum + hours, 0);
export const flaggedHours = (station) => total(station.flagged_hours);

// By the field that each describes.
export const FINDINGS = {
  gain: ({ gain }) => t("It reads {times} times the true value.", { times: number(gain, 2) }),
  drift: ({ drift }) =>
    t("Its readings drift by {change} a week.", { change: signedPercent(drift) }),
  noise: ({ noise }) =>
    t("Its random error is about {share}.", { share: percent(noise) }),
  humidity_response: ({ humidity_response: times }) =>
    t("It reads {times} times as much at 90% humidity as at 50%.", { times: number(times, 2) }),
};

// By the codes in `visit_reasons`.
const REASONS = {
  muted: () => t("An operator has muted it."),
  silent: ({ time }, dates) =>
    time
      ? t("Its last reading was on {time}.", { time: dates.moment(time) })
      : t("It has never sent a reading."),
  uptime: ({ uptime }) =>
    t("It reported in only {share} of the hours.", { share: percent(uptime) }),
  flagged: ({ flag, flagged_hours }) =>
    t("It is left out of the map for {cause}.", {
      cause: t(flagged_hours.find((each) => each.flag === flag).cause),
    }),
  "often-flagged": ({ flagged_hours, hours }) => {
    const faults = flagged_hours.filter(({ flag }) => flag !== "muted");
    const values = { share: percent(total(faults) / hours), cause: t(faults[0].cause) };
    return t("{share} of its hours were left out, most for {cause}.", values);
  },
  broken: () => t("It is more likely broken than working."),
  agreement: () => t("It does not follow its neighbours’ changes."),
  gain: FINDINGS.gain,
  drift: FINDINGS.drift,
  noise: FINDINGS.noise,
  humidity: FINDINGS.humidity_response,
};

export const visitReasons = (station, dates) =>
  sentences(...station.visit_reasons.map((code) => REASONS[code](station, dates))) ||
  english(station.visit);
