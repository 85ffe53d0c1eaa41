// While a transcript is redrawn, a line that has moved is on the page in its new place and its old.
// The later copy is hidden before the browser paints.
(() => {
  if (window.duologueCopies) return;
  window.duologueCopies = true;

  let hidden = [];
  new MutationObserver(() => {
    const seen = new Set(), copies = [];
    for (const line of document.querySelectorAll('[class*="st-key-line-"]')) {
      const [key] = line.className.match(/st-key-line-\S+/);
      if (seen.has(key)) copies.push(line.parentElement); // Its wrapper, or a gap would be left.
      seen.add(key);
    }
    for (const copy of hidden) copy.style.display = "";
    for (const copy of copies) copy.style.display = "none";
    hidden = copies;
  }).observe(document.body, { childList: true, subtree: true, attributeFilter: ["class"] });
})();
