// Puts the cursor in the message box when that appears, or when the control that had the focus has
// gone. On a touch screen this would raise the keyboard, so there it does nothing.
(() => {
  if (window.duologueFocus || !matchMedia("(pointer: fine)").matches) return;
  window.duologueFocus = true;

  let box = null, focused = null;
  function look() {
    if (box?.isConnected && focused?.isConnected !== false) return;
    box = document.querySelector('[data-testid="stChatInputTextArea"]');
    focused = null;
    const free = document.activeElement.matches("body, header a");
    if (free && !document.querySelector('[role="dialog"]')) box?.focus({ preventScroll: true });
  }
  document.addEventListener("focusin", ({ target }) => (focused = target));
  new MutationObserver(look).observe(document.body, { childList: true, subtree: true });
  look();
})();
