// The text of a field with `data-draft` outlives its tab, which a phone may drop at any time, until it has been sent.

const keyOf = (field) => `draft ${location.pathname} ${field.form.getAttribute("id")}`;

function keep({ target }) {
  if (!target.matches("[data-draft]")) return;
  if (target.value) localStorage.setItem(keyOf(target), target.value);
  else localStorage.removeItem(keyOf(target));
}

// On a slow connection the next message may be begun already. Only that stays.
function forget({ target: form, detail: body }) {
  for (const field of form.querySelectorAll("[data-draft]")) {
    const sent = String(body[field.name]);
    if (field.value.startsWith(sent)) field.value = field.value.slice(sent.length).trimStart();
    keep({ target: field });
  }
}

export function keepDrafts() {
  for (const field of document.querySelectorAll("[data-draft]")) {
    field.value = localStorage.getItem(keyOf(field)) ?? "";
    if (field.value) field.form.dataset.typed = "";
  }
  document.addEventListener("input", keep);
  document.addEventListener("sent", forget, true);
}
