// What all views use: the server, the campaign's labels, and making elements. Text is never parsed as HTML.

const token = new URLSearchParams(location.search).get("token");
const RETRY_MS = 1000, PATIENCE_MS = 20000;

export const session = { author: localStorage.getItem("author"), labels: new Map(), labelVersion: 0 };
export const $ = (id) => document.getElementById(id);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function make(tag, attributes, ...children) {
  const isDrawn = ["svg", "path", "line", "text", "circle"].includes(tag);
  const element = isDrawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

export class Refusal extends Error {}

export function trouble(message) {
  $("trouble").textContent = message;
  $("trouble").hidden = !message;
}

// Tries until the server answers. Every request is safe to repeat.
export async function ask(path, body = {}) {
  const fate = path === "answer" ? "This answer is not confirmed yet; all earlier ones are saved." : "Your answers are saved.";
  for (let failed = false; ; failed = true) {
    let response, reply;
    try {
      response = await fetch(`api/${path}`, {
        method: "POST",
        headers: { "content-type": "application/json", "x-token": token },
        body: JSON.stringify(body),
        signal: AbortSignal.timeout(PATIENCE_MS),
      });
      if (response.status > 500) throw new Error("a proxy finds no server");
      reply = await response.text();
    } catch {
      trouble(`No connection to the server. ${fate} Leave this page open: it keeps trying.`);
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
      continue;
    }
    if (failed) trouble("");
    if (response.ok) return JSON.parse(reply);
    if (response.status === 403) throw new Refusal("This address is no longer valid. Ask for the new one");
    throw new Refusal(response.status === 400 ? JSON.parse(reply).detail : `The server failed (${response.status})`);
  }
}

export async function loadOverview() {
  const overview = await ask("overview");
  session.labels = new Map(overview.labels);
  session.labelVersion = overview.label_version;
  document.title = $("campaign").textContent = overview.name;
  $("authors").replaceChildren(...overview.authors.map((value) => make("option", { value })));
}

export function showModel({ prepared: [done, total], problem }) {
  const preparing = total ? `${done.toLocaleString("en")} of ${counted(total, "text")} read` : "starting";
  $("model").textContent = problem
    ? `The model is not learning: ${problem}. Answers are still saved.`
    : total && done === total ? "" : `The model is getting ready (${preparing}). You need not wait for it.`;
}
