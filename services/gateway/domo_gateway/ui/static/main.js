import { enableComments } from "./diff.js";
import { enableForms } from "./forms.js";
import { stayLive } from "./live.js";
import { showTimes } from "./times.js";

enableForms();
enableComments();
showTimes(document);
setInterval(() => showTimes(document), 30_000);
if (document.body.dataset.seq) stayLive();
