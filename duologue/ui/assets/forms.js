// The browser's half of widgets/forms.py. It loads before any field, so that it misses no typing.
(() => {
  if (window.duologueForms) return;
  window.duologueForms = true;

  const FIELD = ".stTextArea textarea, .stTextInput input, .stNumberInput input";
  const BUTTON = `:is(.stButton, .stDownloadButton) button, [data-testid="stChatInputSubmitButton"],
    [data-testid="stTopNavLink"], [data-testid="stSidebarNavLink"]`;
  const SUBMITS = '.stDownloadButton button, [data-testid="stBaseButton-primary"]';
  const REFUSED = `[aria-invalid="true"],
    .stElementContainer:has(+ div > [class*="st-key-refused-"]) :is(input, textarea)`;
  const DIALOG = '[role="dialog"]';
  const STORED = "duologue-typed";
  const PATIENCE = 5000; // Milliseconds, for a run that fails before it can answer.
  const DOUBLE_CLICK = { milliseconds: 800, pixels: 12 };

  let send = null;
  let typing = null; // The field whose text Streamlit has not sent yet.
  let awaited = ""; // The mark that the server has yet to send back.
  let unconfirmed = new Set(); // The fields that were edited before that mark.
  let held = [], timer = 0, lastOnce = null;

  // Each run's end reports the mark that it has seen. The page's own also brings the way to send one.
  addEventListener("duologue:mark", ({ detail }) => {
    if (detail.send && !send && awaited) detail.send(awaited);
    send = detail.send ?? send;
    if (awaited && detail.mark === awaited) setTimeout(caughtUp, 0, awaited);
  });

  const listen = (type, handler) => addEventListener(type, handler, true);
  const stop = (event) => (event.preventDefault(), event.stopImmediatePropagation());
  const keyOf = (element) => element.closest(".stElementContainer")?.className.match(/st-key-\S+/)?.[0];

  // 1. A click waits until the page has been redrawn with what was typed.

  listen("input", ({ target }) => {
    lastOnce = null;
    // An st.form sends its fields with its button, and a search box holds nothing to keep.
    if (target.matches(FIELD) && !target.closest('.stForm, [type="search"]')) typing = target;
    if (target === typing) target.dataset.unsent = ""; // The transcript holds its reruns meanwhile.
  });

  listen("keydown", ({ target, key, ctrlKey, metaKey }) => {
    if (key === "Enter" && (ctrlKey || metaKey || target.matches("input"))) delete target.dataset.unsent;
  });

  listen("focusout", ({ target }) => {
    if (target !== typing) return;
    delete target.dataset.unsent;
    unconfirmed.add(target);
    typing = null;
    const mark = (awaited = String(Math.random()));
    if (send) setTimeout(send, 0, mark); // After the field's own message.
    clearTimeout(timer);
    timer = setTimeout(caughtUp, PATIENCE, mark);
  });

  // Were the field sent now, the redraw could move the button from under the pointer.
  listen("mousedown", (event) => typing && event.target.closest(BUTTON) && event.preventDefault());

  listen("click", (event) => {
    const button = event.target.closest(BUTTON);
    if (!button && event.detail < 2) lastOnce = null;
    // Those edits are on their way, and this click may fill the form with something else.
    if (!button && !event.target.matches(FIELD)) unconfirmed = new Set();
    if (!button || event.replayed || event.ctrlKey || event.metaKey) return;
    if (isRepeat(event, button)) return stop(event);
    if (typing && !typing.isConnected) typing = null;
    if (!typing && !awaited) return void (isRefused(button) && stop(event));
    stop(event);
    if (typing) commit(typing);
    button.focus({ preventScroll: true });
    if (!held.some((click) => click.button === button))
      held.push({ button, key: keyOf(button), words: button.textContent });
  });

  function commit(field) {
    field.dispatchEvent(new FocusEvent("focusout", { bubbles: true }));
  }

  function caughtUp(mark) {
    if (mark !== awaited) return;
    awaited = "";
    unconfirmed = new Set();
    for (const button of held.splice(0).map(redrawn).filter(Boolean)) {
      const click = new MouseEvent("click", { bubbles: true, cancelable: true });
      if (!isRefused(button)) button.dispatchEvent(Object.assign(click, { replayed: true }));
    }
  }

  // While a field shows text that was not accepted, Save goes to that field.
  function isRefused(button) {
    const form = button.closest(`${DIALOG}, .stSidebar, .stMain`) ?? document;
    const field = button.matches(SUBMITS) && !button.closest(".stForm") && form.querySelector(REFUSED);
    if (field) field.focus();
    return field === document.activeElement;
  }

  function redrawn({ button, key, words }) {
    if (button.isConnected) return button;
    const same = (other) => keyOf(other) === key && other.textContent === words;
    const found = [...document.querySelectorAll(BUTTON)].filter(same);
    return found.length === 1 ? found[0] : null;
  }

  // 2. After a click on a button marked "once", the second half of a double click does nothing,
  // whichever button has moved under it.

  function isRepeat({ timeStamp, clientX, clientY }, button) {
    if (lastOnce && timeStamp - lastOnce.timeStamp < DOUBLE_CLICK.milliseconds) {
      const moved = Math.hypot(clientX - lastOnce.clientX, clientY - lastOnce.clientY);
      if (moved < DOUBLE_CLICK.pixels) return true;
    }
    lastOnce = keyOf(button)?.endsWith("-once") ? { timeStamp, clientX, clientY } : null;
    return false;
  }

  // 3. Text that the server has not confirmed is typed in again after a reload. Any other load starts
  // without it, as it may be someone else's sign-in.

  const address = () => location.pathname + location.search;
  const namesakes = (label) => [...document.querySelectorAll(FIELD)].filter((f) => f.ariaLabel === label);

  document.addEventListener("visibilitychange", () => document.hidden && typing && commit(typing));

  addEventListener("pagehide", () => {
    const fields = [...unconfirmed, typing]
      .filter((field) => field?.isConnected && !field.closest(DIALOG))
      .filter((field) => !field.parentElement.querySelector('[aria-label$=" password"]'))
      .map((field) => [field.ariaLabel, namesakes(field.ariaLabel).indexOf(field), field.value]);
    sessionStorage.setItem(STORED, JSON.stringify({ address: address(), fields }));
  });

  function retype([label, at, text]) {
    const field = namesakes(label)[at];
    if (!field) return false;
    // React would not notice a plain assignment.
    Object.getOwnPropertyDescriptor(field.constructor.prototype, "value").set.call(field, text);
    field.dispatchEvent(new Event("input", { bubbles: true }));
    setTimeout(commit, 0, field);
    return true;
  }

  const before = JSON.parse(sessionStorage.getItem(STORED) ?? "{}");
  sessionStorage.removeItem(STORED);
  if (performance.getEntriesByType("navigation")[0]?.type === "reload") {
    let left = before.fields ?? [];
    const look = () => {
      left = address() === before.address ? left.filter((field) => !retype(field)) : [];
      if (!left.length) watcher.disconnect();
    };
    const watcher = new MutationObserver(look);
    watcher.observe(document.body, { childList: true, subtree: true });
    look();
  }
})();
