// Switches between the views, and holds the small ones: the name, the search and the review list.

import { openList, showLabelling } from "./labelling.js";
import { showProgress } from "./progress.js";
import { $, ask, counted, loadOverview, make, Refusal, session, trouble } from "./shared.js";

const views = { name: showName, label: showLabelling, search: showSearch, review: showReview, progress: showProgress };

async function route() {
  const wanted = location.hash.slice(1);
  const name = !session.author ? "name" : Object.hasOwn(views, wanted) ? wanted : "label";
  trouble("");
  for (const view in views) $(`${view}-view`).hidden = view !== name;
  document.querySelector("nav").hidden = !session.author;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  $("who").textContent ||= session.author ?? "";
  await views[name]();
}

function showName() {
  $("name-input").value = session.author ?? "";
  $("name-input").focus();
  $("name-input").select();
}

$("name-form").onsubmit = async (event) => {
  event.preventDefault();
  session.author = (await ask("next", { author: $("name-input").value })).author;
  localStorage.setItem("author", session.author);
  if (location.hash === "#label") await route();
  else location.hash = "label";
};

function listed(texts, from, describe) {
  return texts.map((text, at) =>
    make("li", {}, make("button", { onclick: () => openList(from, texts, at) },
      make("span", { class: "about" }, ...describe(text), make("bdi", { class: "quiet" }, text.id)),
      make("span", { dir: "auto" }, text.excerpt))));
}

let hasSearched = false;

async function showSearch() {
  $("words").focus();
  await loadOverview();
  const chosen = $("search-label").value;
  $("search-label").replaceChildren(
    make("option", { value: "" }, "Any label"),
    ...[...session.labels.keys()].map((value) => make("option", { value }, `Likely to be: ${value}`)));
  $("search-label").value = session.labels.has(chosen) ? chosen : "";
  if (hasSearched) await search();
}

async function search() {
  hasSearched = true;
  const label = $("search-label").value;
  $("search-count").textContent = "Searching…";
  const { texts, more, ranked } = await ask("search", { words: $("words").value, label });
  const how = ranked ? ", the likeliest first" : label ? ", by words alone: the model does not know this label yet" : "";
  $("search-count").textContent = `${more ? "The first " : ""}${counted(texts.length, "text")}${how}.`;
  $("found").replaceChildren(...listed(texts, "search", (text) => [text.answered && make("span", { class: "tag" }, "answered")]));
}

$("search-form").onsubmit = (event) => {
  event.preventDefault();
  return search();
};

async function showReview() {
  const { texts, count } = await ask("review");
  $("review-count").textContent = count
    ? "Disagreements come first, then texts that may have a new label, then the answers most likely to be mistakes."
    : "Nothing to review yet. Disagreements and likely mistakes will be listed here.";
  $("doubts").replaceChildren(...listed(texts, "review", (text) => [
    make("span", { class: text.kind === "disagreement" ? "tag warning" : "tag" }, text.reason),
    make("bdi", {}, text.said),
  ]));
  $("doubts").querySelector("button")?.focus();
}

addEventListener("unhandledrejection", ({ reason }) => {
  trouble(reason instanceof Refusal ? `${reason.message[0].toUpperCase()}${reason.message.slice(1)}.` : `${reason}`);
});
addEventListener("hashchange", route);
loadOverview().then(route);
