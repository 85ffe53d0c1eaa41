// The end of a whole run. See assets/forms.js.

export default function ({ data: { mark }, setStateValue }) {
  const send = (next) => setStateValue("mark", next);
  dispatchEvent(new CustomEvent("duologue:mark", { detail: { mark, send } }));
}
