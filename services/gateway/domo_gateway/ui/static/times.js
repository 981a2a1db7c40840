// Times in the reader's own words and zone.

const relative = new Intl.RelativeTimeFormat("en", { style: "short" });

function words(at) {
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
