// Sends forms to the JSON API. A refusal is shown in the form, and its text stays.
//
//   form   data-api="POST /queues"   under /api/v1, unless it begins with /ui; {name} is that field's value
//          data-fixed                JSON to send besides the fields; a submit button may have some too
//          data-whole                a PATCH that sends its unchanged fields too
//          data-confirm              a question to ask first
//          data-basis, data-if-stale a question to ask if the basis has changed since the typing began
//          data-then, data-done      where to go, or what to say, afterwards; {name} is the reply's member
//   field  data-secret="name"        its value goes into the vault under that name, and the name into the request
//          data-same="field"         must repeat that field          data-taken="a b"   must be none of these
//          data-from-link            comes from the address's #      button data-repeat="selector"   adds a field
//          data-local-zone           starts as the browser's time zone
//          data-suggested="member"   if blank, takes that list from a refusal, for the reader to edit

import { collect, isChanged, isSecret, put } from "./fields.js";
import { leave, page, refresh } from "./page.js";

const NO_ANSWER = "The server did not answer. Nothing is lost, and trying again is safe.";

const unanswered = new Map();
const values = (form) => String(new URLSearchParams(new FormData(form)));
const filled = (pattern, value) => pattern.replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(value(name)));

export async function send(method, path, body) {
  // A request whose reply was lost is sent again under the same key, so it takes effect once.
  const request = JSON.stringify([method, path, body]);
  if (!unanswered.has(request)) unanswered.set(request, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  let reply, answer;
  try {
    reply = await fetch(path.startsWith("/ui/") ? path : `/api/v1${path}`, {
      method,
      body: body && JSON.stringify(body),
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

export function say(form, text, tone = "") {
  Object.assign(form.querySelector(".outcome"), { textContent: text, className: `outcome ${tone}` });
}

// The API names a field as in JSON, such as "ports.0: …". The reader knows it by its label.
function withLabels(form, detail) {
  return detail.replace(/(?<=^|; )(\w+)[\w.]*(?=: )/g, (path, name) => {
    const field = [...form.elements].find((field) => field.name === path || field.name === name);
    return field?.closest(".field")?.querySelector("span").textContent ?? path;
  });
}

function showNewerVersion(form, { version, text }) {
  form.elements.version.value = version;
  form.querySelector("#newer pre").textContent = text;
  form.querySelector("#newer").hidden = false;
}

function showSuggestions(form, problem) {
  for (const field of form.querySelectorAll("[data-suggested]")) {
    const suggested = problem[field.dataset.suggested];
    if (suggested?.length && !field.value.trim()) {
      field.value = suggested.join("\n");
      field.closest("details")?.setAttribute("open", "");
    }
  }
}

async function isStored(name, after) {
  const { items, next } = await send("GET", `/secrets?${new URLSearchParams({ limit: 200, ...(after && { after }) })}`);
  return items.some((secret) => secret.name === name) || (next !== null && isStored(name, next));
}

// A secret is stored before the request that names it, so one that is refused must not leave it behind.
async function attempt(request, body, field, name, isNew) {
  await send("PUT", `/secrets/${name}`, { value: field.value });
  put(body, field.name, name);
  try {
    return await request(body);
  } catch (problem) {
    if (isNew && problem.status < 500) await send("DELETE", `/secrets/${name}`);
    throw problem;
  }
}

// Nor may it replace one that works: a change is tried under another name first.
async function withSecret(request, body, field, name) {
  const isNew = !(await isStored(name));
  if (isNew || !field.form.dataset.api.startsWith("PATCH")) return attempt(request, body, field, name, isNew);
  const trial = `trial-${crypto.getRandomValues(new Uint32Array(1))}`;
  await attempt(request, body, field, trial, true);
  const answer = await attempt(request, body, field, name, false);
  await send("DELETE", `/secrets/${trial}`);
  return answer;
}

async function submit(form, button) {
  const [method, path] = form.dataset.api.split(" ");
  const field = (name) => form.elements.namedItem(name).value.trim();
  const body = collect(form, method === "PATCH" && !("whole" in form.dataset));
  Object.assign(body, JSON.parse(button?.dataset.fixed ?? "{}"));
  const sent = values(form);
  const request = (fields) => send(method, filled(path, field), method === "DELETE" ? undefined : fields);
  const secret = [...form.elements].find((element) => isSecret(element) && element.value.trim());
  const answer = await (secret ? withSecret(request, body, secret, filled(secret.dataset.secret, field)) : request(body));
  // What was typed while the request was under way has not been sent, and stays.
  if (values(form) === sent) delete form.dataset.typed;
  form.dispatchEvent(new CustomEvent("sent", { detail: body }));
  const withMembers = (pattern) => pattern.replace(/\{(\w+)\}/g, (_, name) => answer[name]);
  if (form.dataset.then) return leave(withMembers(form.dataset.then));
  await refresh().catch(() => {}); // The stream shows a lost connection.
  if (!("typed" in form.dataset)) form.reset();
  const done = form.dataset.done ?? (method !== "POST" && !form.dataset.fixed ? "Saved." : "");
  say(form, withMembers(done), "success");
}

async function onSubmit(event) {
  const form = event.target;
  if (!form.dataset.api) return;
  event.preventDefault();
  if (form.hasAttribute("aria-busy") || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.setAttribute("aria-busy", "true");
  say(form, "");
  try {
    await submit(form, event.submitter);
  } catch (problem) {
    if (problem.code === "stale_document" && form.querySelector("#newer")) showNewerVersion(form, problem);
    showSuggestions(form, problem);
    say(form, withLabels(form, problem.detail ?? String(problem)), "danger");
    form.querySelector(".outcome").scrollIntoView({ block: "nearest" });
  } finally {
    if (!page.leaving) form.removeAttribute("aria-busy");
  }
}

function objection({ form, value, required, dataset: { same, taken } }) {
  if (required && value && !value.trim()) return "This is blank.";
  if (same && value !== form.elements[same].value) return "The two differ.";
  return taken?.split(" ").includes(value.trim()) ? "That name is taken." : "";
}

function onInput({ target: { form } }) {
  if (!form) return;
  form.dataset.typed = "";
  for (const field of form.elements) field.setCustomValidity(objection(field));
}

// A form that is left as it was found holds nothing to protect, and is live again.
function onLeave({ target: { form }, relatedTarget }) {
  if (!form?.matches("[data-typed]") || form.contains(relatedTarget) || [...form.elements].some(isChanged)) return;
  delete form.dataset.typed;
  if (form.closest("[data-gone]")) refresh().catch(() => {});
}

// A browser cannot point at a field that is folded away, and would refuse the form without a word.
function onInvalid({ target }) {
  target.closest("details")?.setAttribute("open", "");
}

// A second link in the same tab changes only the #, and loads nothing.
function readLink() {
  const field = document.querySelector("[data-from-link]");
  if (!field || !location.hash) return;
  field.value = location.hash.slice(1);
  field.closest(".field").hidden = true;
  say(field.form, "");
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
  document.addEventListener("focusout", onLeave);
  document.addEventListener("invalid", onInvalid, true);
  document.addEventListener("click", onClick);
  document.addEventListener("keydown", onKey);
  // The browser's Back button can bring a page back just as it was left.
  addEventListener("pageshow", () => {
    page.leaving = false;
    for (const form of document.forms) form.removeAttribute("aria-busy");
  });
  addEventListener("beforeunload", (event) => {
    const texts = [...document.querySelectorAll("form[data-typed] textarea:not([data-draft])")];
    if (!page.leaving && texts.some((text) => text.value !== text.defaultValue)) event.preventDefault();
  });
  addEventListener("hashchange", readLink);
  readLink();
  for (const field of document.querySelectorAll("[data-local-zone]")) {
    field.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
  }
}
