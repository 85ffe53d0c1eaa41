// Clicks that the page makes, or ignores, for its user.
(() => {
  if (window.duologueClicks) return;
  window.duologueClicks = true;

  const press = (holder) => document.querySelector(`${holder} button`)?.click();

  // On a phone the sidebar covers the page, so it closes when a conversation is opened from it.
  document.addEventListener("click", ({ target }) => {
    if (innerWidth < 768 && target.closest('[class*="st-key-open-"] button, .st-key-new button'))
      press('[data-testid="stSidebarCollapseButton"]');
  });

  // An idle page has no timer, so on coming back into view it asks what other tabs have done.
  document.addEventListener("visibilitychange", () => {
    if (!document.hidden && !document.querySelector('[role="dialog"]')) press(".st-key-catch-up");
  });

  // When a row is removed the next takes its place, under the second half of a double click.
  const once = (event) => {
    if (event.detail > 1 && event.target.closest('[class*="-Remove-"]')) event.stopPropagation();
  };
  addEventListener("click", once, true);
})();
