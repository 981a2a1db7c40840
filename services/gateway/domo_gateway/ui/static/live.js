// The tab's one stream. A hidden tab gives its connection back, and catches up from its cursor when it is seen again.

import { logIn, refresh, showLost } from "./page.js";
import { extendTranscript, followTranscript } from "./transcript.js";

const SILENCE = 25_000;
const RETRY = 1500;

let stream;
let timer;

function connect() {
  disconnect();
  if (document.hidden) return;
  const { seq, queue, room } = document.body.dataset;
  stream = new EventSource(`/ui/live?${new URLSearchParams({ after: seq, ...(queue && { queue }), ...(room && { room }) })}`);
  stream.addEventListener("alive", () => heard().then(caughtUp));
  stream.addEventListener("changed", () => heard(refresh).then(caughtUp, lose));
  stream.addEventListener("transcript", () => heard(extendTranscript).catch(lose));
  stream.addEventListener("logout", () => (disconnect(), logIn()));
  stream.addEventListener("error", lose);
  heard();
}

function disconnect() {
  stream?.close();
  clearTimeout(timer);
}

// A connection that died without a word, as a phone's do, shows only as silence.
async function heard(act) {
  clearTimeout(timer);
  timer = setTimeout(lose, SILENCE);
  await act?.();
}

// The stream may have failed while the page was being read.
function caughtUp() {
  if (stream.readyState === EventSource.OPEN) showLost(false);
}

function lose(cause) {
  // What this page showed is gone, and the server's page says so. If a form of its own removed it, that leads on.
  if (cause?.status === 404 && !document.querySelector("form[aria-busy]")) return location.reload();
  disconnect();
  showLost(true);
  timer = setTimeout(connect, RETRY);
}

export function stayLive() {
  followTranscript();
  document.addEventListener("visibilitychange", connect);
  addEventListener("online", connect);
  addEventListener("offline", lose);
  addEventListener("pageshow", (event) => event.persisted && connect());
  addEventListener("pagehide", disconnect);
  connect();
}
