// Reads the page again, and says so when it cannot.

import { morph } from "./morph.js";
import { showTimes } from "./times.js";

export const page = { leaving: false };

export function leave(address) {
  page.leaving = true;
  location.assign(address);
}

export function logIn() {
  if (!page.leaving) leave(`/ui/login?${new URLSearchParams({ next: location.pathname + location.search })}`);
}

export function showLost(lost) {
  document.querySelector("#connection > p").hidden = !lost;
}

// A page or a part of one. It throws, with the server's own words, if there is none.
export async function read(address) {
  const reply = await fetch(address, { signal: AbortSignal.timeout(20_000) });
  const html = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (reply.redirected) logIn();
  if (!reply.ok || reply.redirected) {
    throw Object.assign(new Error(html.querySelector("h1 + p")?.textContent), { status: reply.status });
  }
  showTimes(html);
  return html;
}

// One call at a time. All who ask meanwhile share the next.
export function oneAtATime(work) {
  let running = Promise.resolve();
  let waiting = null;
  return () => {
    waiting ??= running = running.catch(() => {}).then(() => {
      waiting = null;
      return work();
    });
    return waiting;
  };
}

export const refresh = oneAtATime(async () => {
  const fresh = await read(document.body.dataset.source ?? location.pathname + location.search);
  morph(document.body, fresh.body);
  document.title = fresh.title;
  Object.assign(document.body.dataset, { seq: fresh.body.dataset.seq, csrf: fresh.body.dataset.csrf });
  document.dispatchEvent(new Event("refreshed"));
});
