// Folded files, and comments on lines. Drafts are kept in the browser, by queue and commit, until they are sent.

import { read } from "./page.js";

const files = document.querySelector("#files");
const storageKey = () => `comments ${files.dataset.queue} ${files.dataset.commit}`;
const placeOf = ({ path, side, line }) => JSON.stringify([path, side, line]);

let drafts;

function describe(line) {
  return {
    path: JSON.parse(line.closest(".file").dataset.path),
    side: line.classList.contains("removed") ? "old" : "new",
    line: Number(line.firstElementChild.textContent),
    code: [...line.lastElementChild.textContent].slice(0, 500).join(""),
  };
}

function store() {
  const written = [...drafts.values()].filter((draft) => draft.text.trim());
  if (written.length) localStorage.setItem(storageKey(), JSON.stringify(written));
  else localStorage.removeItem(storageKey());
  const form = document.querySelector("#comments");
  if (!form) return;
  form.elements.comments.value = JSON.stringify(written);
  form.querySelector("button").textContent = `Send ${written.length} comment${written.length === 1 ? "" : "s"}`;
  form.hidden = !written.length;
}

function openEditor(draft, line) {
  const editor = document.querySelector("#comment").content.firstElementChild.cloneNode(true);
  const text = editor.querySelector("textarea");
  editor.querySelector("span").textContent = `Comment on line ${draft.line}`;
  text.value = draft.text;
  text.addEventListener("input", () => ((draft.text = text.value), store()));
  editor.querySelector("button").addEventListener("click", () => {
    line.firstElementChild.focus();
    editor.remove();
    drafts.delete(placeOf(draft));
    store();
  });
  drafts.set(placeOf(draft), draft);
  line.after(editor);
}

function showDrafts(root) {
  for (const line of drafts.size ? root.querySelectorAll(".line") : []) {
    const draft = drafts.get(placeOf(describe(line)));
    if (draft) openEditor(draft, line);
  }
}

function onClick({ target }) {
  const line = target.closest(".line > button")?.parentElement;
  if (!line || !document.querySelector("#comments")) return;
  if (!line.nextElementSibling?.matches(".line-comment")) {
    openEditor({ ...describe(line), text: "" }, line);
  }
  line.nextElementSibling.querySelector("textarea").focus();
}

// Tab stops once in each hunk, and the arrows go from line to line.
function onKey(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || !event.target.matches(".line > button")) return;
  event.preventDefault();
  const buttons = [...event.target.closest(".patch").querySelectorAll(".line > button")];
  buttons[buttons.indexOf(event.target) + step]?.focus();
}

async function onToggle({ target }) {
  const patch = target.open && target.querySelector(".patch[data-load]");
  if (!patch) return;
  try {
    patch.replaceChildren(...(await read(patch.dataset.load)).body.children);
    delete patch.dataset.load;
    showDrafts(patch);
  } catch (error) {
    patch.firstElementChild.textContent = error.status ? error.message : "It could not be loaded. Open it again.";
  }
}

export function enableComments() {
  if (!files) return;
  files.addEventListener("click", onClick);
  files.addEventListener("keydown", onKey);
  files.addEventListener("toggle", onToggle, true);
  document.querySelector("#comments")?.addEventListener("sent", () => (drafts.clear(), store()));
  drafts = new Map(JSON.parse(localStorage.getItem(storageKey()) ?? "[]").map((draft) => [placeOf(draft), draft]));
  showDrafts(files);
  store();
}
