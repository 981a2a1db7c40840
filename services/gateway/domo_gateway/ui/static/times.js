// Times in the reader's own words and zone.

const relative = new Intl.RelativeTimeFormat("en", { style: "short" });
// A time that is only this far ahead is a past one, by a clock that runs fast.
const SKEW = 10_000;

function ahead(at, minutes) {
  if (minutes < 60) return relative.format(minutes, "minute");
  const today = at.toDateString() === new Date().toDateString();
  const clock = at.toLocaleTimeString(undefined, { timeStyle: "short" });
  return today ? `at ${clock}` : `on ${at.toLocaleDateString(undefined, { month: "short", day: "numeric" })} at ${clock}`;
}

function words(at) {
  if (at - Date.now() > SKEW) return ahead(at, Math.ceil((at - Date.now()) / 60_000));
  const minutes = Math.floor((Date.now() - at) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return relative.format(-minutes, "minute");
  if (minutes < 24 * 60) return relative.format(-Math.floor(minutes / 60), "hour");
  return at.toLocaleDateString(undefined, { dateStyle: "medium" });
}

export function showTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    if (time.textContent !== words(at)) time.textContent = words(at);
    time.title = at.toLocaleString();
  }
}
