// Loads the catalogue of the visitor's language, and translates texts. Importing this module also
// translates the page's own markup. The catalogues are built from the calls of `t` and `tn`, so
// give those a literal string, and a whole sentence: word order differs between languages.
import { keep, recall } from "./storage.js";

const [TIMEOUT, TIMEOUT_IF_KEPT] = [10_000, 1500];
const ATTRIBUTES = ["aria-label", "placeholder", "title", "alt"];
const ENGLISH = { language: "en", direction: "ltr", languages: [], messages: {} };

export const asked = new URLSearchParams(location.search);
export const wantedRegion = asked.get("region") || recall("region");

async function fetchCatalogue(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(TIMEOUT) });
  if (!response.ok) return null;
  const loaded = await response.json();
  keep("catalogue", { ...loaded, path });
  return loaded;
}

// The last catalogue is kept, for a page that opens offline or on a poor connection.
async function loadCatalogue() {
  const wanted = { region: wantedRegion, language: asked.get("language") || recall("language") };
  const query = new URLSearchParams(Object.entries(wanted).filter(([, value]) => value));
  const [path, kept] = [`v1/messages?${query}`, recall("catalogue")];
  const slow = new Promise((resolve) => kept?.path === path && setTimeout(resolve, TIMEOUT_IF_KEPT));
  return (await Promise.race([fetchCatalogue(path).catch(() => null), slow])) ?? kept ?? ENGLISH;
}

export const catalogue = await loadCatalogue();
export const { language } = catalogue;
// English is written as in Britain, and every language uses the digits of the legend and the charts.
export const locale = `${language === "en" ? "en-GB" : language}-u-nu-latn`;

const messages = new Map(Object.entries(catalogue.messages));
const plurals = new Intl.PluralRules(locale);
const numberFormats = new Map();

// Formats a number with the given count of decimals or, by default, with those that it has.
export function number(value, decimals) {
  if (!numberFormats.has(decimals)) {
    const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
    numberFormats.set(decimals, new Intl.NumberFormat(locale, digits));
  }
  return numberFormats.get(decimals).format(value);
}

// Returns a string or, if any value is a node, a list of strings and nodes.
function filled(text, values) {
  const parts = text.split(/\{(\w+)\}/).map((part, i) => {
    const value = i % 2 ? (values[part] ?? `{${part}}`) : part;
    return typeof value === "number" ? number(value) : value;
  });
  return parts.every((part) => typeof part === "string") ? parts.join("") : parts;
}

// Translates a text, and fills in its `{placeholders}`.
export function t(text, values = {}) {
  const found = messages.get(text);
  return filled(typeof found === "string" ? found : text, values);
}

// Translates a text whose form depends on `count`, which fills in `{count}`.
export function tn(one, other, count, values = {}) {
  const text = messages.get(one)?.[plurals.select(count)] ?? (count === 1 ? one : other);
  return filled(text, { count, ...values });
}

function translatePage() {
  const inLanguage = (text) => messages.get(text.trim().replace(/\s+/g, " "));
  const walker = document.createTreeWalker(document, NodeFilter.SHOW_TEXT);
  for (let node; (node = walker.nextNode()); ) {
    const found = inLanguage(node.data);
    if (found) node.data = node.data.replace(/\S(.*\S)?/s, () => found);
  }
  for (const name of ATTRIBUTES)
    for (const element of document.querySelectorAll(`[${name}]`)) {
      const found = inLanguage(element.getAttribute(name));
      if (found) element.setAttribute(name, found);
    }
  Object.assign(document.documentElement, { lang: language, dir: catalogue.direction });
}

translatePage();
