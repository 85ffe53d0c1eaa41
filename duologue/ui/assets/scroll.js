// Scrolling a transcript: follow its end until the reader goes up, and never move what is being read.
(() => {
  if (window.duologueScroll) return;
  window.duologueScroll = true;

  const LINE = '[class*="st-key-line-"]';
  const TRANSCRIPT = '[class*="st-key-transcript-"]';
  let transcript = null, name = "", following = true, lastTop = 0;
  let anchor = null; // The line to hold still while earlier ones are put in above it.

  const keyOf = (element, start) => [...element.classList].find((each) => each.startsWith(start));
  const scroller = () => transcript?.closest('[data-testid="stMain"]');
  const listen = (event, handler) =>
    document.addEventListener(event, handler, { capture: true, passive: true });

  const resized = new ResizeObserver(() => {
    const view = scroller();
    const held = anchor && document.getElementsByClassName(anchor.key)[0];
    if (!view) return;
    if (held) view.scrollTop += held.getBoundingClientRect().top - anchor.top;
    else if (following && transcript.querySelector(LINE)) view.scrollTop = view.scrollHeight;
    lastTop = view.scrollTop;
  });

  // Another conversation opens at its end.
  new MutationObserver(() => {
    if (transcript?.isConnected && transcript.classList.contains(name)) return;
    transcript = document.querySelector(TRANSCRIPT);
    resized.disconnect();
    if (!transcript) return;
    name = keyOf(transcript, "st-key-transcript-");
    following = true;
    anchor = null;
    for (const part of [transcript, scroller(), ...scroller().children]) resized.observe(part);
  }).observe(document.body, { childList: true, subtree: true });

  listen("scroll", ({ target }) => {
    if (target !== scroller()) return;
    const atEnd = target.scrollHeight - target.scrollTop - target.clientHeight < 4;
    if (atEnd) following = true;
    else if (target.scrollTop < lastTop) following = false;
    lastTop = target.scrollTop;
  });
  listen("wheel", ({ target, deltaY }) => {
    anchor = null;
    if (deltaY < 0 && scroller()?.contains(target) && scroller().scrollTop > 0) following = false;
  });
  listen("touchstart", () => (anchor = null));
  listen("pointerdown", () => (anchor = null));
  listen("keydown", ({ target, key, shiftKey }) => {
    anchor = null;
    if (key === "Enter" && !shiftKey && target.closest('[data-testid="stChatInput"]')) following = true;
  });
  listen("click", ({ target }) => {
    const first = transcript?.querySelector(LINE);
    if (target.closest('[data-testid="stChatInputSubmitButton"]')) following = true;
    if (first && target.closest(".st-key-earlier button")) {
      // A browser holds the text still by itself, except when it is scrolled to the very top.
      anchor = { key: keyOf(first, "st-key-line-"), top: first.getBoundingClientRect().top };
      following = false;
    }
  });
})();
