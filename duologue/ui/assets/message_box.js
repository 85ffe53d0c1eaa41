// What st.chat_input lacks: a draft for each conversation, long pastes, and an Enter that respects an IME.
(() => {
  if (window.duologueMessageBox) return;
  window.duologueMessageBox = true;

  const BOX = '[data-testid="stChatInputTextArea"]';
  const SUBMIT = '[data-testid="stChatInputSubmitButton"]';
  const UPLOAD_PATIENCE = 10_000; // Milliseconds.
  const LONG_PASTE = 100_000; // It is attached as a file. A text box takes 230 MB for a megabyte.
  const STORED = "duologue-drafts";
  // Drafts outlast a reload. Any other load starts without them, as it may be someone else's sign-in.
  const reloaded = performance.getEntriesByType("navigation")[0]?.type === "reload";
  const drafts = JSON.parse((reloaded && sessionStorage.getItem(STORED)) || "{}");
  sessionStorage.removeItem(STORED);
  addEventListener("pagehide", () => sessionStorage.setItem(STORED, JSON.stringify(drafts)));

  const conversation = () => new URLSearchParams(location.search).get("c") ?? "";
  // The placeholder says who is addressed, so a whisper never comes back as narration.
  const nameOf = (box) => `${conversation()} ${box.placeholder}`;

  function keep(box, text) {
    delete drafts[box.draftName];
    box.draftName = nameOf(box);
    if (text) drafts[box.draftName] = text;
  }

  function restore(box) {
    const text = drafts[(box.draftName = nameOf(box))] ?? "";
    if (text === box.value) return;
    // React would not notice a plain assignment.
    Object.getOwnPropertyDescriptor(HTMLTextAreaElement.prototype, "value").set.call(box, text);
    box.dispatchEvent(new Event("input", { bubbles: true }));
  }

  let box = null, shown = "";
  function look() {
    // A new conversation gets its address with its first message, and keeps its box as it is.
    if (box?.isConnected && (!shown || shown === conversation())) return void (shown = conversation());
    const left = box;
    [box, shown] = [document.querySelector(BOX), conversation()];
    if (box && (box === left || !box.value)) restore(box);
  }
  new MutationObserver(look).observe(document.body, { childList: true, subtree: true });
  look();

  function refuse(field, text) {
    const [length, limit] = [text.length, LONG_PASTE].map((count) => count.toLocaleString("en"));
    field.setCustomValidity(`That is ${length} characters, and a paste here may have ${limit}.`);
    field.reportValidity();
    setTimeout(() => field.setCustomValidity(""), 5000);
  }

  function sent() {
    if (box) keep(box, "");
    document.dispatchEvent(new Event("duologue:sent"));
  }
  const listen = (type, handler) => addEventListener(type, handler, true);
  listen("input", ({ target }) => target.matches(BOX) && keep(target, target.value));
  listen("click", ({ target }) => target.closest(SUBMIT) && sent());
  listen("paste", (event) => {
    const text = event.clipboardData.getData("text/plain");
    const picker = event.target.closest(".stChatInput")?.querySelector('input[type="file"]');
    if (!event.target.matches(BOX) || text.length < LONG_PASTE) return;
    event.preventDefault();
    if (!picker) return refuse(event.target, text);
    const files = new DataTransfer();
    files.items.add(new File([text], "pasted.txt", { type: "text/plain" }));
    picker.files = files.files;
    picker.dispatchEvent(new Event("change", { bubbles: true }));
  });
  // Until a file is shown in the box, Streamlit would send the text without it.
  let chipsBefore = null, enterWaits = false;
  const chips = () => document.querySelectorAll('.stChatInput [data-testid="stFileChip"]').length;
  listen("change", ({ target }) => {
    if (!target.matches('.stChatInput input[type="file"]')) return;
    chipsBefore = chips();
    const until = Date.now() + UPLOAD_PATIENCE, timer = setInterval(() => {
      const ready = chips() > chipsBefore && !document.querySelector(SUBMIT)?.disabled;
      if (!ready && Date.now() < until) return;
      if (ready && enterWaits) document.querySelector(SUBMIT)?.click();
      clearInterval(timer);
      [chipsBefore, enterWaits] = [null, false];
    }, 30);
  });
  listen("keydown", (event) => {
    if (event.key !== "Enter" || !event.target.matches(BOX)) return;
    // Safari ends a composition before the Enter that ended it, which only this code then tells of.
    if (event.isComposing || event.keyCode === 229) event.stopPropagation();
    else if (!event.shiftKey && chipsBefore !== null) {
      enterWaits = true;
      event.preventDefault();
      event.stopPropagation();
    } else if (!event.shiftKey && event.target.value.trim()) sent();
  });
})();
