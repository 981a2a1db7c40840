// Makes the page like a newer copy of it, touching only what differs.
//
// Elements with an id are matched by it, and others by their order. Left alone: an element with `data-keep`, a form that
// has been typed into, and whether a <details> is open. No element that stays is ever moved, which would cost its focus.
// What stays only for the sake of its typed text is marked `data-gone`.

const NUMB_MILLISECONDS = 500;

const isTyped = (node) => node.matches?.("form[data-typed]");
const holdsTyping = (node) => isTyped(node) || node.querySelector?.("form[data-typed]");
const alike = (old, fresh) => old.nodeName === fresh.nodeName && idOf(old) === idOf(fresh);
const idOf = (node) => node.getAttribute?.("id") ?? null;

function morphAttributes(old, fresh) {
  const own = (name) => name === "open" || name === "aria-busy";
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && !own(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !own(name)) old.setAttribute(name, value);
  }
}

function morphChildren(old, fresh) {
  const wanted = new Set([...fresh.children].map(idOf));
  let next = old.firstChild;
  const drop = () => {
    const node = next;
    next = next.nextSibling;
    if (holdsTyping(node)) node.dataset.gone = "";
    else node.remove();
  };
  for (const child of [...fresh.childNodes]) {
    while (next && idOf(next) && !wanted.has(idOf(next))) drop();
    // One without an id is looked for only up to the next element that has one.
    let match = next;
    while (match && !alike(match, child) && (idOf(child) || !idOf(match))) match = match.nextSibling;
    if (match && alike(match, child) && (idOf(child) || match === next || child.nodeType === Node.ELEMENT_NODE)) {
      while (next !== match) drop();
      next = match.nextSibling;
      morphNode(match, child);
    } else {
      old.insertBefore(child, next);
    }
  }
  while (next) drop();
}

function morphNode(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else if (isTyped(old)) {
    if (old.dataset.basis !== fresh.dataset.basis) old.dataset.confirm = old.dataset.ifStale;
  } else if (!old.hasAttribute("data-keep")) {
    morphAttributes(old, fresh);
    morphChildren(old, fresh);
  }
}

// What the reader is looking at: the focus if it is in view, and then whatever is, from the top.
function landmarks() {
  const inView = (element) => {
    const { top, height } = element.getBoundingClientRect();
    return height > 0 && top >= 0 && top < innerHeight;
  };
  const focused = document.activeElement.matches("#page *") ? [document.activeElement] : [];
  const others = scrollY > 0 ? document.querySelectorAll("#page [id]:not([data-keep] *)") : [];
  return [...focused, ...others].filter(inView).map((element) => [element, element.getBoundingClientRect().top]);
}

function buttonsInView() {
  const buttons = [...document.querySelectorAll("form[data-api] button:not(details:not([open]) *)")];
  const placed = buttons.map((button) => [button, button.getBoundingClientRect()]);
  return placed.filter(([, { top, bottom }]) => bottom > 0 && top < innerHeight);
}

// A finger that was on its way to one button, or taps twice, must not press the one that has taken its place.
function numbUsurpers(before) {
  const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  for (const [button, place] of buttonsInView()) {
    if (before.some(([other, was]) => other !== button && overlap(place, was))) {
      // Not faded: its label is what the person must read now.
      button.animate({ pointerEvents: ["none", "none"], outline: ["2px dashed", "2px dashed"] }, NUMB_MILLISECONDS);
    }
  }
}

export function morph(body, fresh) {
  const before = landmarks();
  const buttons = buttonsInView();
  morphChildren(body, fresh);
  const [element, top] = before.find(([element]) => element.isConnected) ?? [];
  if (element) scrollBy(0, element.getBoundingClientRect().top - top);
  numbUsurpers(buttons);
}
