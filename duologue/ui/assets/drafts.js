// Keeps what has been typed and not yet sent, which only the browser knows of.
(() => {
  if (window.duologueDrafts) return;
  window.duologueDrafts = true;

  // A page's message box gets its text back after a visit to another page, or a reload. Any other
  // load starts empty, as it may be someone else's sign-in.
  const STORED = "duologue-drafts";
  const reloaded = performance.getEntriesByType("navigation")[0]?.type === "reload";
  const drafts = JSON.parse((reloaded && sessionStorage.getItem(STORED)) || "{}");
  sessionStorage.removeItem(STORED);
  const write = Object.getOwnPropertyDescriptor(HTMLTextAreaElement.prototype, "value").set;
  let box = null;
  // The placeholder says who is addressed, so a whisper never comes back as narration.
  const keep = () => box && (drafts[box.placeholder] = box.value);

  function look() {
    if (box?.isConnected) return;
    keep();
    box = document.querySelector('[data-testid="stChatInputTextArea"]');
    const draft = drafts[box?.placeholder];
    if (!draft || box.value) return;
    delete drafts[box.placeholder];
    write.call(box, draft); // React would not notice a plain assignment.
    box.dispatchEvent(new Event("input", { bubbles: true }));
  }
  new MutationObserver(look).observe(document.body, { childList: true, subtree: true });
  look();
  addEventListener("pagehide", () => {
    keep();
    sessionStorage.setItem(STORED, JSON.stringify(drafts));
  });
})();
