// Puts failures into words, so that no English from the server or the browser reaches another language.
import { capital } from "../common/format.js";
import { language, t } from "../common/i18n.js";

// A failed request's cause, to fill in a sentence's `{reason}`.
export const causeOf = ({ message }) => ({ reason: message.replace(/\.$/, "") });

// Returns one of the server's explanations as a sentence, if the page is in English.
export const ifEnglish = (text) =>
  language.startsWith("en") && text && capital(text).replace(/[^.]$/, "$&.");

// The page's own errors are plain, and already translated. The browser's have names of their own.
export const explain = (error) =>
  error.name === "Error" ? error.message : t("The browser could not do that. Try again.");
