// The header that every page has: the city's name or the choice of city, and the choice of language.
import { address } from "./api.js";
import { $, html, notice } from "./dom.js";
import { asked, catalogue, language, t } from "./i18n.js";
import { keep } from "./storage.js";

const MAX_QUOTED = 64; // characters of an unknown name

export function showHeader({ deployment, region, isWanted }) {
  keep("region", region.retired ? null : region.name);
  showCities(deployment.regions, region);
  showLanguages();
  for (const link of document.querySelectorAll("header a"))
    link.search = address("", { region: region.name });
  document.title = `${region.title} · ${document.title}`;
  if (asked.get("region") && !isWanted) {
    const names = { asked: asked.get("region").slice(0, MAX_QUOTED), city: region.title };
    addSiteNotice(t("There is no map of “{asked}” here. This is {city}.", names));
  }
}

// Shows a warning under the header, about the address that the page was opened with. Returns it.
export function addSiteNotice(text) {
  const warning = notice(text, "warning");
  $("site-notices").append(warning);
  return warning;
}

function showCities(regions, region) {
  const option = ({ name, title, retired }) =>
    html("option", { value: name }, retired ? t("{city} (retired)", { city: title }) : title);
  const select = $("region");
  select.replaceChildren(...regions.map(option));
  select.value = region.name;
  select.onchange = () => location.assign(address(location.pathname, { region: select.value }));
  select.hidden = regions.length < 2;
  if (select.hidden) select.after(html("b", { id: "city" }, region.title));
  // A page that the browser restores would still show the city that it was left for.
  addEventListener("pageshow", () => (select.value = region.name));
}

function showLanguages() {
  if (asked.get("language")) keep("language", language);
  const option = ({ language: tag, name }) => html("option", { value: tag, lang: tag }, name);
  const select = $("language");
  select.replaceChildren(...catalogue.languages.map(option));
  select.value = language;
  select.parentElement.hidden = catalogue.languages.length < 2;
  select.onchange = () => {
    const here = new URL(location);
    here.searchParams.set("language", select.value);
    location.replace(here);
  };
  $("translation-note").hidden = !catalogue.model_made;
}
