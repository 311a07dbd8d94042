// One text and its labels. Digits tick, any letter starts a search for a label, and Enter saves.

import { $, ask, counted, loadOverview, make, Refusal, session, showModel, trouble } from "./shared.js";

const MOST_MATCHES = 300;
const article = document.querySelector("article");

let card = null, labelVersion = 0, ticked = new Set();
let stepsBack = 0; // how far back in this person's own answers
let list = null; // a search's or the review's texts, while they are gone through
let opensList = false, busy = false, saving = false;
let matches = [], active = -1;

export function openList(from, texts, at) {
  if (!busy) list = { from, texts, at };
  opensList = true;
  location.hash = "label";
}

export function showLabelling() {
  if (busy) return; // an answer is still under way
  if (!opensList) list = null;
  opensList = false;
  stepsBack = 0;
  $("said").textContent = "";
  return exclusively(load);
}

async function exclusively(work) {
  if (busy) return;
  busy = $("answer").ariaBusy = true;
  try {
    await work();
  } finally {
    busy = $("answer").ariaBusy = false;
  }
}

async function load() {
  const { author } = session;
  if (list && !list.texts[list.at]) location.hash = list.from;
  else if (list) await show(await ask("text", { author, text: list.texts[list.at].number, decides: list.from === "review" }));
  else await show(await (stepsBack ? ask("earlier", { author, steps: stepsBack }) : ask("next", { author })));
}

async function show(reply) {
  if (reply.label_version !== session.labelVersion) await loadOverview();
  ({ card, label_version: labelVersion } = reply);
  $("who").replaceChildren(make("bdi", {}, reply.author), ` · ${counted(reply.answered, "answer")}`);
  showModel(reply.model);
  $("card").hidden = !card;
  $("finished").hidden = !!card;
  $("back").disabled = $("finished-back").disabled = !list && stepsBack >= reply.answered;
  if (!card) {
    $("finished-why").textContent = reply.with_others
      ? `Other people still have ${counted(reply.with_others, "text")}.`
      : "Every text has been answered.";
    return;
  }
  ticked = new Set(card.ticked);
  $("card").dataset.id = card.id;
  $("title").textContent = card.title;
  $("text").textContent = card.text;
  $("cells").replaceChildren(...[["id", card.id], ...card.cells].map(([name, cell]) =>
    make("div", {}, make("dt", { dir: "auto" }, name), make("dd", { dir: "auto" }, cell))));
  showContext();
  $("skip").lastChild.textContent = list || stepsBack ? "Leave as it is" : "Skip";
  closeFinder();
  showChoices();
  scrollTo(0, 0);
  $("answer").scrollTop = 0;
}

function showContext() {
  const where = list ? `${list.from === "review" ? "Review" : "Search"}, ${list.at + 1} of ${list.texts.length}.`
    : stepsBack ? `${counted(stepsBack, "text")} back.` : "";
  const said = card.said.map(({ author, labels }) => make("span", { class: "said" },
    make("bdi", {}, author || "Earlier"), ": ", make("b", { dir: "auto" }, labels ? labels.join(", ") || "none apply" : "skipped")));
  const reason = list?.texts[list.at].reason;
  $("context").replaceChildren([where, reason && `${reason}.`, card.decides && "What you save settles it."].filter(Boolean).join(" "), ...said);
  $("context").hidden = !where;
}

function showChoices() {
  // A label that was found stays in view when it is unticked, so nothing moves under a finger.
  for (const key of ticked) if (!card.choices.some((choice) => choice.key === key)) card.choices.push({ key });
  $("choices").replaceChildren(...card.choices.map(({ key, likely }, at) =>
    make("button", { class: "choice", "aria-pressed": ticked.has(key), "data-key": key, onclick: (event) => toggle(key, event) },
      make("kbd", {}, at < 9 ? `${at + 1}` : "+"), described(key), likely && make("span", { class: "tag" }, "likely"))));
}

function described(key) {
  const description = session.labels.get(key);
  return make("span", { class: "described" }, make("b", { dir: "auto" }, key),
    description && description !== key && make("small", { dir: "auto", title: description }, description));
}

function toggle(key, click) {
  if (busy) return;
  if (!ticked.delete(key)) ticked.add(key);
  showChoices();
  const byKeyboard = click?.detail === 0;
  (byKeyboard ? [...$("choices").children].find((it) => it.dataset.key === key) : article).focus({ preventScroll: true });
}

function send(labels, skips = false) {
  return exclusively(async () => {
    const thenNext = !list && !stepsBack;
    let reply;
    saving = true;
    try {
      reply = await ask("answer", {
        author: session.author, text: card.number, label_version: labelVersion, labels, skips,
        decides: card.decides, then_next: thenNext,
      });
    } catch (error) {
      throw new Refusal(`This answer was not saved: ${error.message}`);
    } finally {
      saving = false;
    }
    trouble("");
    $("said").textContent = skips ? "Skipped the last text." : `Saved: ${labels.join(", ") || "none apply"}.`;
    await (thenNext ? show(reply) : move(1));
  });
}

function move(step) {
  if (list) list.at += step;
  else stepsBack -= step;
  return load();
}

const hint = (message) => ($("said").textContent = message);
const save = () => (ticked.size ? send([...ticked]) : hint("Tick a label first, or press 0 if none applies."));
const none = () => (ticked.size ? hint("Untick the labels first, or press Enter to save them.") : send([]));
const forward = () => (list || stepsBack) && exclusively(() => move(1));
const skip = () => (list || stepsBack ? forward() : send([], true));
const back = () => !$("back").disabled && exclusively(() => move(-1));
$("save").onclick = save;
$("none").onclick = none;
$("skip").onclick = skip;
$("back").onclick = $("finished-back").onclick = back;

const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();

// With nothing typed, it lists all labels.
function findLabels() {
  const typed = folded($("find").value).trim(), words = typed.split(/\s+/);
  const rank = (key) => (key === typed ? 0 : key.startsWith(typed) ? 1 : key.includes(typed) ? 2 : 3);
  const isOpen = !!typed || document.activeElement === $("find");
  matches = [...(isOpen ? session.labels : [])]
    .filter(([key, description]) => words.every((word) => folded(`${key} ${description}`).includes(word)))
    .map(([key]) => key)
    .sort((one, other) => rank(folded(one)) - rank(folded(other)) || (other === $("find").value) - (one === $("find").value));
  const more = matches.splice(MOST_MATCHES).length;
  const options = matches.map((key, at) =>
    make("li", { role: "option", id: `match-${at}`, onclick: () => pick(key) },
      described(key), ticked.has(key) && make("span", { class: "tag" }, "ticked")));
  const note = !matches.length ? "No label matches." : more > 0 && `${more} more`;
  $("matches").replaceChildren(...options, ...(note ? [make("li", { class: "quiet", role: "presentation" }, note)] : []));
  $("matches").hidden = !isOpen;
  $("find").ariaExpanded = isOpen;
  $("matches").scrollTop = 0;
  if (isOpen) $("matches").scrollIntoView({ block: "nearest" });
  activate(typed && matches.length ? 0 : -1);
}

function activate(at) {
  active = at;
  matches.forEach((_, place) => ($(`match-${place}`).ariaSelected = place === at));
  $("find").setAttribute("aria-activedescendant", at < 0 ? "" : `match-${at}`);
  $(`match-${at}`)?.scrollIntoView({ block: "nearest" });
}

function pick(key) {
  toggle(key);
  closeFinder();
}

function closeFinder() {
  $("find").value = "";
  article.focus({ preventScroll: true });
  findLabels();
}

$("find").oninput = $("find").onfocus = findLabels;
$("matches").onmousedown = (event) => event.preventDefault(); // the field keeps the focus
$("find").onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing || event.keyCode === 229) return; // Enter then belongs to the input method
  if (step && matches.length) activate(Math.min(Math.max(active + step, 0), matches.length - 1));
  else if (event.key === "Enter" && active >= 0) pick(matches[active]);
  else if (event.key === "Escape" || (event.key === "Enter" && !$("find").value)) closeFinder();
  else return;
  event.preventDefault();
  event.stopPropagation();
};

// Not when the field loses the focus: a button would then move from under the finger that is pressing it.
document.addEventListener("click", (event) => $("matches").hidden || event.target.closest("#finder") || findLabels());

document.addEventListener("keydown", (event) => {
  if ($("label-view").hidden || event.target === $("find") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (["Enter", " "].includes(event.key) && event.target.closest("a, button:not(.choice)")) return;
  // By its place, since the top row gives other signs on French and many other keyboards.
  const digit = /^Digit(\d)$/.exec(event.code)?.[1] ?? /^\d$/.exec(event.key)?.[0];
  const choice = card?.choices[digit - 1];
  const command = !card ? { ArrowLeft: back }[event.key]
    : digit === "0" ? none
    : digit ? () => choice && toggle(choice.key)
    : { Enter: save, "-": skip, ArrowLeft: back, ArrowRight: forward, "/": () => $("find").focus() }[event.key];
  if (command) {
    event.preventDefault();
    if (!event.repeat) command(); // a key held down must not answer text after text
  } else if (card && (/^\S$/u.test(event.key) || ["Process", "Dead"].includes(event.key))) $("find").focus();
});

addEventListener("beforeunload", (event) => saving && event.preventDefault());
