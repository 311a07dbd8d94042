// The learning curve, the audit, the people, and each label's state, with the means to change them.

import { $, ask, counted, loadOverview, make, session, showModel } from "./shared.js";

const REFRESH_MS = 3000;
const fixed = (value) => value?.toFixed(2) ?? "–";
const ranged = ({ value, low, high }) => (value === null ? "–" : `${fixed(value)} (${fixed(low)} to ${fixed(high)})`);
const stacked = (it) => make("span", {}, fixed(it?.value), it?.value != null && make("small", {}, `${fixed(it.low)} to ${fixed(it.high)}`));

let timer, shown, aims = new Map(), edited;

export async function showProgress() {
  clearTimeout(timer);
  if ($("progress-view").hidden) return;
  const [progress] = await Promise.all([ask("progress"), loadOverview()]);
  showModel(progress.model);
  const news = JSON.stringify([progress.status, progress.curve, progress.people, progress.model.problem, session.labelVersion, innerWidth]);
  if (news !== shown && !$("editor").open) { // drawing again would take the keyboard's focus
    shown = news;
    draw(progress);
  }
  clearTimeout(timer);
  timer = setTimeout(showProgress, REFRESH_MS);
}

function draw({ status, curve, people, model, double_share: share }) {
  $("advice").textContent = model.problem ? `The model is not learning: ${model.problem}.`
    : status?.advice ?? "The figures are being worked out…";
  const estimate = status?.estimate;
  const figures = !status ? [] : [
    ["Labelled", `${status.labelled.toLocaleString("en")} of ${status.texts.toLocaleString("en")}`],
    ["Estimated macro-F1", estimate ? ranged({ ...estimate, value: estimate.macro_f1 }) : "not yet"],
    ["In the audit", status.audit_size - status.audit_waiting],
    ["Skipped", status.skipped],
    ["Disputed", status.disputed],
  ];
  $("figures").replaceChildren(...figures.map(([name, value]) => make("div", {}, make("dt", {}, name), make("dd", {}, value))));
  $("curve").replaceChildren(chart(curve.filter((point) => "estimated_macro_f1" in point)));
  $("audit").textContent = aboutTheAudit(status);
  $("people").replaceChildren(...Object.entries(people).map(([name, count]) =>
    make("span", { class: "said" }, make("bdi", {}, name), `: ${counted(count, "answer")}`)));
  const agreement = status?.agreement;
  const most = Object.entries(agreement?.differences ?? {}).sort((one, other) => other[1] - one[1]).slice(0, 3);
  const differences = most.length ? ` They differ most on ${most.map(([key]) => `“${key}”`).join(", ")}.` : "";
  $("agreement").textContent = agreement
    ? `Two people gave the same labels to ${agreement.identical} of ${counted(agreement.texts, "text")}. Krippendorff's alpha is ${fixed(agreement.alpha)}, where 1 is full agreement and 0 is chance.${differences}`
    : status ? "No text has been labelled by two people yet." : "";
  if (document.activeElement !== $("double")) $("double").value = +(100 * share).toFixed(2);
  drawLabels(status);
}

function aboutTheAudit(status) {
  if (!status?.audit_size) return "A random sample that the model never learns from measures each label honestly. Its texts are handed out first.";
  const { audit, audit_waiting: waiting, audit_size: size } = status;
  const found = audit ? `On ${counted(audit.texts, "random text")}, macro-F1 is ${ranged(audit.macro_f1)} and micro-F1 ${ranged(audit.micro.f1)}. ` : "";
  return found + (waiting ? `${waiting} of the ${size} audit texts wait for an answer.` : "");
}

function chart(points) {
  if (!points.length) return make("p", { class: "quiet" }, "The learning curve starts at 50 labelled texts.");
  const [width, height, left, top] = [Math.max($("curve").clientWidth, 280), 240, 36, 12];
  const step = [1, 2, 5, 10].map((size) => size * 10 ** Math.floor(Math.log10(points.at(-1).labelled / 5)))
    .find((size) => size * 6 >= points.at(-1).labelled);
  const ticks = Array.from({ length: Math.ceil(points.at(-1).labelled / step) + 1 }, (_, at) => at * step);
  const x = (count) => left + (count / ticks.at(-1)) * (width - left - 20), y = (f1) => top + (1 - f1) * (height - top - 42);
  const through = (some, name) => some.map((point) => `${x(point.labelled)},${y(point[name])}`).join("L");
  const last = points.at(-1);
  return make("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Estimated macro-F1 by labelled texts" },
    ...[0, 0.2, 0.4, 0.6, 0.8, 1].flatMap((f1) => [
      make("line", { x1: left, x2: width - 20, y1: y(f1), y2: y(f1) }),
      make("text", { x: left - 8, y: y(f1) + 4, "text-anchor": "end" }, f1.toFixed(1)),
    ]),
    ...ticks.map((count) => make("text", { x: x(count), y: y(0) + 18, "text-anchor": "middle" }, `${count}`)),
    make("text", { x: width / 2, y: height - 4, "text-anchor": "middle" }, "Estimated macro-F1 by labelled texts"),
    make("path", { class: "band", d: `M${through(points, "estimate_low")}L${through([...points].reverse(), "estimate_high")}Z` }),
    make("path", { class: "line", d: `M${through(points, "estimated_macro_f1")}` }),
    make("circle", { cx: x(last.labelled), cy: y(last.estimated_macro_f1), r: 4 }));
}

function drawLabels(status) {
  const of = (table, key) => (table && Object.hasOwn(table, key) ? table[key] : undefined);
  const audited = status?.audit?.labels;
  aims = new Map(Object.entries(status?.aims ?? {}));
  const source = audited
    ? "Measured on the audit sample, with 95% intervals."
    : "These figures are the model's own rough guesses. An audit measures them.";
  $("labels-note").textContent = `${source}${status?.single_label ? " The model gives each text exactly one label." : ""}`;
  const order = [...(status?.unseen ?? []), ...(status?.weak ?? []), ...session.labels.keys()];
  const rows = [...new Set(order)].filter((key) => session.labels.has(key)).map((key) => {
    const [aim, unknown, measured] = [aims.get(key), of(status?.unknown, key), of(audited, key)];
    const tags = [
      status?.unseen.includes(key) && make("span", { class: "tag warning" }, "no example"),
      status?.weak.includes(key) && make("span", { class: "tag warning" }, "weak"),
      unknown && make("span", { class: "tag" }, `unknown for ${counted(unknown, "text")}`),
      aim && make("span", { class: "tag" }, `aims for ${aim[0]} ${aim[1]}`),
    ];
    const figures = ["precision", "recall", "f1"].map((name) =>
      audited ? stacked(measured?.[name]) : fixed(of(status?.examples, key) ? of(status[`label_${name}`], key) : null));
    return make("tr", {},
      make("th", { scope: "row" }, make("span", { class: "described" }, make("b", { dir: "auto" }, key), make("small", { dir: "auto" }, session.labels.get(key)))),
      make("td", {}, ...tags),
      ...[of(status?.examples, key) ?? "–", ...figures].map((figure) => make("td", { class: "figure" }, figure)),
      make("td", {}, make("button", { "aria-label": `Edit ${key}`, onclick: () => edit(key) }, "Edit")));
  });
  const names = ["Label", "State", "Examples", "Precision", "Recall", "F1", ""];
  $("labels").replaceChildren(
    make("thead", {}, make("tr", {}, ...names.map((name, at) => make("th", { class: at > 1 ? "figure" : "" }, name)))),
    make("tbody", {}, ...rows));
}

function edit(key) {
  edited = key;
  const [measure, value] = aims.get(key) ?? ["", 0.9];
  $("editor-title").textContent = key ?? "A new label";
  $("edit-name").value = key ?? "";
  $("edit-description").value = session.labels.get(key) ?? "";
  $("edit-measure").value = measure;
  $("edit-aim").value = value;
  $("edit-measure").onchange();
  $("edit-remove").hidden = !key;
  $("editor-trouble").textContent = "";
  $("editor-note").textContent = key
    ? "Give it another label's name to merge the two."
    : "Earlier answers will say nothing of it. The texts that may have it are listed under Review.";
  $("editor").showModal();
}

async function change(work) {
  try {
    if ((await work()) === false) return;
  } catch (error) {
    $("editor-trouble").textContent = error.message;
    return;
  }
  $("editor").close();
  await showProgress();
}

$("editor-form").onsubmit = (event) => {
  event.preventDefault();
  const label = $("edit-name").value.trim(), measure = $("edit-measure").value;
  return change(async () => {
    if (label !== edited && session.labels.has(label)) {
      if (!edited) throw new Error("There is such a label already.");
      return confirm(`Merge “${edited}” into “${label}”? They cannot be split again.`) && ask("merge", { label: edited, into: label });
    }
    if (edited && label !== edited) await ask("rename", { label: edited, name: label });
    edited &&= label;
    await ask("describe", { label, description: $("edit-description").value });
    await ask("aim", { label, ...(measure && { [measure]: $("edit-aim").valueAsNumber }) });
  });
};
$("edit-remove").onclick = () => change(() => confirm(`Remove “${edited}” for everybody?`) && ask("remove", { label: edited }));
$("edit-cancel").onclick = () => $("editor").close();
$("edit-measure").onchange = () => ($("edit-aim").hidden = $("edit-aim").disabled = !$("edit-measure").value);
$("add-label").onclick = () => edit();

$("audit-form").onsubmit = async (event) => {
  event.preventDefault();
  const size = $("audit-size").valueAsNumber;
  if (!confirm(`Set ${counted(size, "random text")} aside for good? The model will not learn from them.`)) return;
  const [drawn, answered] = await ask("audit", { size });
  $("audit").textContent = `Drew ${counted(drawn, "text")}, of which ${answered} had an answer already.`;
};
$("double-form").onsubmit = async (event) => {
  event.preventDefault();
  await ask("double", { share: $("double").valueAsNumber / 100 });
  $("agreement").textContent = `From now on, ${$("double").value}% of the texts go to two people.`;
};
