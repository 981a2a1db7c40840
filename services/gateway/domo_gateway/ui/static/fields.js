// A form's fields as the API's JSON. A dot in a name nests; `data-as` says how to read the text:
//
//   (none)   text, or null if blank      text     as it is             number, json
//   words    a list, by commas           numbers  the same, of numbers
//   lines    a list, by lines            lines?   the same, or null    pairs    NAME=value lines, as an object
//   item     one of a list; left out if blank or unticked              unsent   only for the address, or a check
//
// A number is multiplied by its `data-scale`, to a whole one. A blank field with `data-gist-of` gets the beginning of
// that field, and one with `data-if-blank` adds that JSON.

const words = (text) => text.split(/[\s,]+/).filter(Boolean);
const lines = (text) => text.split("\n").filter((line) => line.trim());
const pair = (line) => [line.split("=")[0].trim(), line.split("=").slice(1).join("=").trim()];

function gist(text) {
  const letters = [...text.trim().split("\n")[0]];
  return letters.length <= 60 ? letters.join("") : `${letters.slice(0, 60).join("").replace(/\s+\S*$/, "")}…`;
}

const READERS = {
  text: (text) => text,
  number: (text, { scale }) => (text === "" ? null : scale ? Math.round(text * scale) : Number(text)),
  json: (text) => JSON.parse(text),
  words,
  // What is no number stays text, for the API to name.
  numbers: (text) => words(text).map((word) => (/^\d+$/.test(word) ? Number(word) : word)),
  lines,
  "lines?": (text) => (lines(text).length ? lines(text) : null),
  pairs: (text) => Object.fromEntries(lines(text).map(pair)),
};

export function isChanged(field) {
  if (!field.name) return false;
  if (field.type === "checkbox") return field.checked !== field.defaultChecked;
  if (field.options) return [...field.options].some((option) => option.selected !== option.defaultSelected);
  return field.value !== field.defaultValue;
}

export function put(body, name, value) {
  const [outer, inner] = name.split(".");
  body[outer] = inner ? { ...body[outer], [inner]: value } : value;
}

export const isSecret = (field) => "secret" in field.dataset;

// With `onlyChanged`, a field that was left as it was is not sent, so that it cannot undo a change made elsewhere.
export function collect(form, onlyChanged) {
  const outer = (field) => field.name.split(".")[0];
  const fields = [...form.elements].filter((field) => field.name && field.dataset.as !== "unsent");
  const changed = new Set(fields.filter(isChanged).map(outer));
  const body = JSON.parse(form.dataset.fixed ?? "{}");
  for (const field of fields.filter((field) => !isSecret(field) && (!onlyChanged || changed.has(outer(field))))) {
    const { name, value, dataset } = field;
    if (dataset.as === "item") {
      body[name] ??= [];
      if (field.type === "checkbox" ? field.checked : value.trim()) body[name].push(value);
    } else if (field.type === "checkbox") {
      put(body, name, field.checked);
    } else {
      put(body, name, dataset.as ? READERS[dataset.as](value, dataset) : value.trim() ? value : null);
    }
  }
  for (const { name, dataset } of fields.filter(({ value }) => !value.trim())) {
    if (dataset.gistOf) body[name] = gist(form.elements[dataset.gistOf].value);
    for (const [other, value] of Object.entries(JSON.parse(dataset.ifBlank ?? "{}"))) body[other] ??= value;
  }
  return body;
}
