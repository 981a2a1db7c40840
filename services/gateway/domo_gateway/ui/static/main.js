import { followChat } from "./chat.js";
import { enableComments } from "./diff.js";
import { keepDrafts } from "./drafts.js";
import { enableForms } from "./forms.js";
import { stayLive } from "./live.js";
import { enableOutbox } from "./outbox.js";
import { showTimes } from "./times.js";

enableForms();
enableComments();
keepDrafts();
enableOutbox();
followChat();
showTimes(document);
setInterval(() => showTimes(document), 30_000);
if (document.body.dataset.seq) stayLive();
