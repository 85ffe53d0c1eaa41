// Keeps the message being read where it is while earlier ones are put in above it.
// A browser does that by itself, except when the page is scrolled to the very top.
if (!window.duologueSteady) {
  window.duologueSteady = true;
  document.addEventListener("click", (event) => {
    const first = document.querySelector('[class*="st-key-line-"]');
    if (!first || !event.target.closest(".st-key-earlier button")) return;
    const name = [...first.classList].find((each) => each.startsWith("st-key-line-"));
    const scroller = first.closest("section");
    const top = first.getBoundingClientRect().top;
    const watcher = new ResizeObserver(() => {
      const line = document.getElementsByClassName(name)[0];
      if (line) scroller.scrollTop += line.getBoundingClientRect().top - top;
    });
    watcher.observe(first.closest(".st-key-transcript"));
    for (const gesture of ["wheel", "touchstart", "keydown", "pointerdown"]) {
      document.addEventListener(gesture, () => watcher.disconnect(), { once: true });
    }
  }, true);
}
