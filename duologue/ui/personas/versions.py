"""A persona's earlier versions, how each differs from the present one, and the way back."""

import html
import re
from datetime import datetime
from difflib import SequenceMatcher

import streamlit as st

from duologue.domain.persona import Persona
from duologue.library.shelf import Entry
from duologue.ui import state
from duologue.ui.personas.editing import Draft, discard
from duologue.ui.widgets import clock, problems

_TITLES = {
    "system": "System prompt",
    "avatar": "Emoji",
    "starters": "Starter questions",
    "max_tokens": "Reply limit",
}
_MOST_WORDS = 3000  # Comparing takes time by the square, so longer texts are compared by line.


def draw(draft: Draft) -> None:
    library = state.workspace().personas
    versions = library.versions(draft.entry.id) if draft.entry.saved else []
    if len(versions) < 2:
        st.caption("Each save is kept as a version. When there are two, compare them here.")
        return
    latest, *earlier = versions
    with st.container(horizontal=True, vertical_alignment="bottom"):
        label = f"Compare version {latest.version} with"
        old = st.selectbox(label, earlier, format_func=_label, width=320)
        restore = st.button(
            f"Restore version {old.version}",
            icon=":material/history:",
            disabled=draft.edited,
            help="Save or discard your changes first." if draft.edited else None,
        )
    if changes := _changes(old.value, latest.value):
        st.caption(f"Struck-out text is only in version {old.version}; underlined text is newer.")
        st.html(f'<dl class="duologue-changes">{changes}</dl>')
    else:
        st.caption("The two are the same.")
    if restore:
        with problems.shown():
            library.save(old.value, old.id)
            discard(old.id)
            st.rerun()


def _label(entry: Entry[Persona]) -> str:
    saved = datetime.fromtimestamp(entry.created, clock.zone())
    return f"Version {entry.version}, {saved:%d %b %Y, %H:%M}"


def _changes(old: Persona, new: Persona) -> str:
    before, after = (persona.model_dump(mode="json", exclude_none=True) for persona in (old, new))
    rows = []
    for field in Persona.model_fields:
        if (was := before.get(field, "")) != (now := after.get(field, "")):
            title = _TITLES.get(field, field.replace("_", " ").capitalize())
            opaque = field in ("picture", "extra")
            rows.append(f"<dt>{title}</dt><dd>{'Changed.' if opaque else _marked(was, now)}</dd>")
    return "".join(rows)


def _marked(old: object, new: object) -> str:
    texts = _text(old), _text(new)
    a, b = (re.findall(r"\S+\s*|\s+", text) for text in texts)
    if max(len(a), len(b)) > _MOST_WORDS:
        a, b = (text.splitlines(keepends=True) for text in texts)
    pieces = []
    for change, i, j, k, m in SequenceMatcher(None, a, b).get_opcodes():
        gone, come = html.escape("".join(a[i:j])), html.escape("".join(b[k:m]))
        marks = (gone and f"<del>{gone}</del>") + (come and f"<ins>{come}</ins>")
        pieces.append(come if change == "equal" else marks)
    return "".join(pieces)


def _text(value: object) -> str:
    if isinstance(value, dict):
        return "".join(f"{key}: {_text(inner)}\n" for key, inner in value.items())
    return "\n".join(map(_text, value)) if isinstance(value, list) else str(value)
