// A message for the room is stored with its `client_id` before it is sent, and sent until the server has answered.
// So it outlasts a bad connection, a reload and its tab, and is posted once however often it is sent.

import { say, send } from "./forms.js";
import { oneAtATime, refresh } from "./page.js";

const PREFIX = "outbox ";
const RETRY = 3000;
const REFUSALS = [413, 422];

const waiting = () => Object.keys(localStorage).filter((key) => key.startsWith(PREFIX)).sort();
const made = (tag, properties) => Object.assign(document.createElement(tag), properties);

function show(note) {
  const items = waiting().map((key) => {
    const [item, bubble] = [made("li", { className: "said" }), made("div", { className: "prose" })];
    bubble.append(made("p", { textContent: localStorage.getItem(key) }));
    item.append(bubble, made("small", { textContent: note }));
    return item;
  });
  document.querySelector("#outbox").replaceChildren(...items);
}

function giveBack(form, text, problem) {
  const field = form.elements.text;
  field.value = [text, field.value].filter(Boolean).join("\n\n");
  field.dispatchEvent(new Event("input", { bubbles: true }));
  say(form, problem.detail.replace(/^text: /, ""), "danger");
}

export function enableOutbox() {
  const form = document.querySelector("form[data-outbox]");
  if (!form) return;
  let timer;

  // Oldest first, and none before the one ahead of it has been answered.
  const flush = oneAtATime(async () => {
    clearTimeout(timer);
    for (let key; (key = waiting()[0]); ) {
      const text = localStorage.getItem(key);
      try {
        await send("POST", "/room/messages", { client_id: key.slice(PREFIX.length), text });
        await refresh().catch(() => {}); // The stream shows a lost connection.
      } catch (problem) {
        if (!REFUSALS.includes(problem.status)) {
          timer = setTimeout(flush, RETRY);
          return show("Not sent yet. Trying again.");
        }
        giveBack(form, text, problem);
      }
      localStorage.removeItem(key);
      show("Sending");
    }
    show("");
  });

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const text = form.elements.text.value;
    localStorage.setItem(`${PREFIX}${Date.now()}-${crypto.getRandomValues(new Uint32Array(2)).join("-")}`, text);
    form.dispatchEvent(new CustomEvent("sent", { detail: { text } }));
    say(form, "");
    show("Sending");
    flush();
  });
  addEventListener("online", flush);
  show("Sending");
  flush();
}
