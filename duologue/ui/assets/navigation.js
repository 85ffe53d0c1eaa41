// Moving between pages and conversations.
(() => {
  if (window.duologueNavigation) return;
  window.duologueNavigation = true;

  const PAGE_LINK = '[data-testid="stTopNavLink"], [data-testid="stSidebarNavLink"]';
  const press = (holder) => document.querySelector(`${holder} button`)?.click();
  const named = (address) => new URL(address, location).searchParams.has("c");

  // A page writes its conversation into the address once it has one. That is no step to go back
  // over, as opening one from the list is.
  let opening = false;
  const push = history.pushState.bind(history);
  history.pushState = (state, unused, address) => {
    const samePage = new URL(address, location).pathname === location.pathname;
    if (samePage && !opening && !named(location) && named(address))
      history.replaceState(state, unused, address);
    else push(state, unused, address);
    opening = false;
  };

  // On a phone the sidebar covers the page, so it closes once it has led somewhere.
  function makeWay() {
    const open = '[data-testid="stSidebar"][data-collapsed="false"]';
    if (innerWidth < 768) press(`${open} [data-testid="stSidebarCollapseButton"]`);
  }

  document.addEventListener("duologue:opening", () => {
    opening = true;
    makeWay();
  });

  document.addEventListener("click", ({ target }) => {
    const link = target.closest(PAGE_LINK);
    if (link || target.closest(".st-key-new button")) makeWay();
    // Streamlit ignores a link to the page that is open, though that may be showing one item.
    if (link?.getAttribute("aria-current") === "page") press(".st-key-back");
  });
})();
