// The live end of a transcript. It follows while the reader is at the bottom, and stands still while they are not.

import { oneAtATime, read } from "./page.js";

const MOST_ENTRIES = 200;

const followed = new WeakSet();
const current = () => document.querySelector(".transcript[data-run]");
const isAtBottom = (box) => box.scrollHeight - box.scrollTop - box.clientHeight < 24;

export const extendTranscript = oneAtATime(async () => {
  const box = current();
  const list = box?.firstElementChild;
  if (!box || (list.children.length >= MOST_ENTRIES && !isAtBottom(box))) return;
  const fresh = await read(`/ui/runs/${box.dataset.run}/latest?after=${list.lastElementChild?.dataset.index ?? 0}`);
  const follows = isAtBottom(box);
  list.append(...fresh.body.children);
  if (!follows) return;
  while (list.children.length > MOST_ENTRIES && !list.firstElementChild.contains(document.activeElement)) {
    list.firstElementChild.remove();
  }
  box.scrollTop = box.scrollHeight;
});

function adopt() {
  const box = current();
  if (!box || followed.has(box)) return;
  followed.add(box);
  box.scrollTop = box.scrollHeight;
  // The stream shows a lost connection, so a failure here can pass in silence.
  const catchUp = () => extendTranscript().catch(() => {});
  let follows = true;
  box.addEventListener("scroll", () => {
    if (isAtBottom(box) && !follows) catchUp();
    follows = isAtBottom(box);
  });
  catchUp();
}

export function followTranscript() {
  adopt();
  document.addEventListener("refreshed", adopt);
}
