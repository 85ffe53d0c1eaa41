// The end of a dialog: it confirms the edits made there, and has the dialog drawn again if asked.

let timer = 0;

export default function ({ data, setTriggerValue }) {
  dispatchEvent(new CustomEvent("duologue:mark", { detail: data })); // See assets/forms.js.
  clearTimeout(timer);
  if (data.again) timer = setTimeout(setTriggerValue, 300, "tick", true);
  return () => clearTimeout(timer);
}
