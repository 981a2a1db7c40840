// A chat opens at its end and stays there as it grows, unless the reader has gone up or unfolded something.

const root = document.documentElement;
const isAtEnd = () => root.scrollHeight - scrollY - innerHeight < 24;

export function followChat() {
  if (!document.querySelector("#thread")) return;
  let follows = !location.hash;
  let was = scrollY;
  const catchUp = () => follows && scrollTo(0, root.scrollHeight);
  // The page may grow between a scroll and its event, so only a move upwards counts as leaving the end.
  addEventListener("scroll", () => {
    follows = isAtEnd() || (follows && scrollY >= was);
    was = scrollY;
  });
  document.addEventListener("click", ({ target }) => (follows &&= !target.closest("summary")));
  document.addEventListener("sent", ({ target }) => (follows ||= target.matches("#composer")), true);
  new ResizeObserver(catchUp).observe(document.querySelector("#page"));
}
