// Scrolling a transcript: follow its end until the reader goes up, load earlier lines as they near
// the top, and never move what is being read.
(() => {
  if (window.duologueScroll) return;
  window.duologueScroll = true;

  const LINE = '[class*="st-key-line-"]';
  const TRANSCRIPT = '[class*="st-key-transcript-"]';
  const AT_END = 4, NEAR_END = 64; // Pixels left below the view.
  let transcript = null, name = "", following = true, changed = 0, dragging = false;
  let lastTop = 0, lastHeight = 0;
  let first = null; // The first line's key, and how far down the page it was.
  let asked = ""; // The first line's key when earlier ones were last asked for.
  let released = false;
  let untouched = true; // Until the reader does something, what a search found is held in view.

  const keyOf = (element, start) => [...element.classList].find((each) => each.startsWith(start));
  const scroller = () => transcript?.closest('[data-testid="stMain"]');
  const offsetOf = (line) => line.getBoundingClientRect().top + scroller().scrollTop;
  const leftBelow = () => scroller().scrollHeight - scroller().scrollTop - scroller().clientHeight;
  const formerFirst = () => first && document.getElementsByClassName(first.key)[0];
  const match = () => untouched && transcript?.querySelector(".st-key-match");
  const listen = (event, handler) =>
    document.addEventListener(event, handler, { capture: true, passive: true });

  const resized = new ResizeObserver(() => {
    const view = scroller(), line = transcript?.querySelector(LINE);
    if (!view || !line) return;
    holdOrRelease();
    const earlier = formerFirst();
    if (match()) view.scrollTop = offsetOf(match()) - innerHeight / 4;
    else if (following) view.scrollTop = view.scrollHeight;
    // A browser holds the text still by itself, except when it is scrolled to the very top.
    else if (earlier && view.scrollTop === 0) view.scrollTop = offsetOf(earlier) - first.offset;
    first = { key: keyOf(line, "st-key-line-"), offset: offsetOf(line) };
    [lastTop, lastHeight] = [view.scrollTop, view.scrollHeight];
  });

  // The end may have moved on in the same frame, so coming near where it was is enough.
  function cameDownToEnd() {
    const loaded = formerFirst() ? offsetOf(formerFirst()) - first.offset : 0;
    const grown = Math.max(scroller().scrollHeight - lastHeight - loaded, 0);
    return scroller().scrollTop - lastTop - loaded > grown && leftBelow() < grown + NEAR_END;
  }

  function goUp() {
    following = false;
    if (transcript.querySelectorAll(LINE)[4]?.getBoundingClientRect().top > 0) askForEarlier();
  }

  function askForEarlier() {
    const key = keyOf(transcript.querySelector(LINE), "st-key-line-");
    const button = transcript.querySelector(".st-key-earlier button");
    if (!button || asked === key) return;
    asked = key;
    button.click();
  }

  // A running duet drops its oldest line at each turn, unless earlier ones have been asked for.
  function holdOrRelease() {
    if (!transcript.querySelector('.st-key-live [class*="st-key-line-duet-"]')) return;
    const release = transcript.querySelector(".st-key-latest button");
    if (!release && !following) askForEarlier();
    else if (release && following && !released) release.click();
    released = Boolean(release) && following;
  }

  function goToEnd() {
    following = true;
    asked = "";
  }

  // Another conversation opens at its end, or at what a search found.
  new MutationObserver((changes) => {
    if (changes.some(({ target }) => transcript?.contains(target))) changed = performance.now();
    if (transcript?.isConnected && transcript.classList.contains(name)) return;
    transcript = document.querySelector(TRANSCRIPT);
    resized.disconnect();
    if (!transcript) return;
    name = keyOf(transcript, "st-key-transcript-");
    goToEnd();
    untouched = true;
    for (const part of [transcript, scroller(), ...scroller().children]) resized.observe(part);
  }).observe(document.body, { childList: true, subtree: true });

  for (const event of ["wheel", "pointerdown", "keydown"]) {
    listen(event, () => {
      if (match()) following = false;
      untouched = false;
    });
  }
  listen("scroll", ({ target }) => {
    if (target !== scroller() || match()) return;
    // Lines coming and going move the view too, and that is not the reader going up or down.
    const redrawn = following && !dragging && performance.now() - changed < 250;
    if (cameDownToEnd()) following = true;
    else if (redrawn) target.scrollTop = target.scrollHeight;
    else if (target.scrollTop < lastTop && leftBelow() >= AT_END) goUp();
    holdOrRelease();
    [lastTop, lastHeight] = [target.scrollTop, target.scrollHeight];
  });
  listen("wheel", ({ target, deltaY }) => {
    if (deltaY < 0 && scroller()?.contains(target) && scroller().scrollTop > 0) following = false;
  });
  listen("touchmove", () => (following = false));
  listen("pointerdown", ({ target }) => (dragging = target === scroller()));
  listen("pointerup", () => (dragging = false));
  listen("keydown", ({ target, key, shiftKey }) => {
    const up = ["PageUp", "ArrowUp", "Home"].includes(key) || (key === "Tab" && shiftKey);
    if (up && !target.matches("input, textarea")) following = false;
    if (key === "Enter" && !shiftKey && target.closest('[data-testid="stChatInput"]')) goToEnd();
  });
  listen("click", ({ target }) => {
    if (target.closest('[data-testid="stChatInputSubmitButton"]')) goToEnd();
    if (target.closest(".st-key-earlier button")) following = false;
  });
})();
