"""Makes every button act on what is on screen.

Streamlit sends a field's text when it loses the focus. A click straight after typing would reach a
button whose callback, arguments and download were made before the edit. So assets/forms.js follows
each edit with a mark, and holds back clicks until a whole run has sent that mark back.
"""

from pathlib import Path

import streamlit as st

_KEY = "forms"
_SCRIPT = Path(__file__).with_suffix(".js").read_text("utf-8")


def confirm_edits() -> None:
    """Call at the end of a whole run, when everything has been drawn with the latest edits."""
    mount = st.components.v2.component(_KEY, js=_SCRIPT)
    mount(key=_KEY, data={"mark": mark()}, on_mark_change=lambda: None)


def mark() -> object:
    """The latest that the browser has sent."""
    return st.session_state.get(_KEY, {}).get("mark")


def once(key: str) -> str:
    """A key for a button that a double click must not press twice, such as Remove."""
    return f"{key}-once"
