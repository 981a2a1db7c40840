// Sends forms to the JSON API. A refusal is shown in the form, and its text stays.
//
//   form   data-api="POST /queues"   under /api/v1, unless it begins with /ui; {name} is that field's value
//          data-fixed                JSON to send besides the fields
//          data-confirm              a question to ask first
//          data-then, data-done      where to go, or what to say, afterwards; {name} is the reply's member
//   field  data-secret="name"        its value goes into the vault under that name, and the name into the request
//          data-same="field"         must repeat that field          data-taken="a b"   must be none of these
//          data-from-link            comes from the address's #      button data-repeat="selector"   adds a field

import { collect, isSecret, put } from "./fields.js";
import { leave, page, refresh } from "./page.js";

const NO_ANSWER = "The server did not answer. Your text is still here, and trying again is safe.";

const unanswered = new Map();
const filled = (pattern, value) => pattern.replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(value(name)));

async function send(method, path, body) {
  // A request whose reply was lost is sent again under the same key, so it takes effect once.
  const request = JSON.stringify([method, path, body]);
  if (!unanswered.has(request)) unanswered.set(request, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  let reply, answer;
  try {
    reply = await fetch(path.startsWith("/ui/") ? path : `/api/v1${path}`, {
      method,
      body: method === "DELETE" ? undefined : JSON.stringify(body),
      headers: { "X-CSRF-Token": document.body.dataset.csrf ?? "", "Idempotency-Key": unanswered.get(request) },
      signal: AbortSignal.timeout(70_000),
    });
    answer = reply.status === 204 ? {} : await reply.json();
  } catch {
    throw { detail: NO_ANSWER };
  }
  if (reply.status !== 503) unanswered.delete(request);
  if (!reply.ok) throw answer;
  return answer;
}

function say(form, text, tone = "") {
  Object.assign(form.querySelector(".outcome"), { textContent: text, className: `outcome ${tone}` });
}

function showNewerVersion(form, { version, text }) {
  form.elements.version.value = version;
  form.querySelector("#newer pre").textContent = text;
  form.querySelector("#newer").hidden = false;
}

async function submit(form) {
  const [method, path] = form.dataset.api.split(" ");
  const field = (name) => form.elements.namedItem(name).value.trim();
  const body = collect(form, method === "PATCH");
  for (const secret of [...form.elements].filter((element) => isSecret(element) && element.value.trim())) {
    const name = filled(secret.dataset.secret, field);
    await send("PUT", `/secrets/${name}`, { value: secret.value });
    put(body, secret.name, name);
  }
  const answer = await send(method, filled(path, field), body);
  delete form.dataset.typed;
  form.dispatchEvent(new Event("sent"));
  if (form.dataset.then) return leave(form.dataset.then.replace(/\{(\w+)\}/g, (_, name) => answer[name]));
  await refresh().catch(() => {}); // The stream shows a lost connection.
  if (!("typed" in form.dataset)) form.reset();
  const done = form.dataset.done ?? (method !== "POST" && !form.dataset.fixed ? "Saved." : "");
  say(form, filled(done, (name) => answer[name]), "success");
}

async function onSubmit(event) {
  const form = event.target;
  if (!form.dataset.api) return;
  event.preventDefault();
  if (form.hasAttribute("aria-busy") || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.setAttribute("aria-busy", "true");
  say(form, "");
  try {
    await submit(form);
  } catch (problem) {
    if (problem.code === "stale_document" && form.querySelector("#newer")) showNewerVersion(form, problem);
    say(form, problem.detail ?? String(problem), "danger");
    form.querySelector(".outcome").scrollIntoView({ block: "nearest" });
  } finally {
    if (!page.leaving) form.removeAttribute("aria-busy");
  }
}

function onInput({ target: { form } }) {
  if (!form) return;
  form.dataset.typed = "";
  for (const field of form.elements) {
    const { same, taken } = field.dataset;
    if (same) field.setCustomValidity(field.value === form.elements[same].value ? "" : "The two differ.");
    if (taken) field.setCustomValidity(taken.split(" ").includes(field.value.trim()) ? "That name is taken." : "");
  }
}

function onClick({ target }) {
  if (!target.dataset.repeat) return;
  const last = [...target.form.querySelectorAll(target.dataset.repeat)].at(-1);
  const copy = last.cloneNode(true);
  const field = Object.assign(copy.querySelector("textarea"), { defaultValue: "", value: "", required: false });
  last.after(copy);
  target.form.dataset.typed = "";
  field.focus();
}

function onKey(event) {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
}

export function enableForms() {
  document.addEventListener("submit", onSubmit);
  document.addEventListener("input", onInput);
  document.addEventListener("click", onClick);
  document.addEventListener("keydown", onKey);
  // The browser's Back button can bring a page back just as it was left.
  addEventListener("pageshow", () => {
    page.leaving = false;
    for (const form of document.forms) form.removeAttribute("aria-busy");
  });
  addEventListener("beforeunload", (event) => {
    const texts = [...document.querySelectorAll("form[data-typed] textarea")];
    if (!page.leaving && texts.some((text) => text.value !== text.defaultValue)) event.preventDefault();
  });
  const fromLink = document.querySelector("[data-from-link]");
  if (fromLink && location.hash) {
    fromLink.defaultValue = location.hash.slice(1);
    fromLink.closest(".field").hidden = true;
  }
}
