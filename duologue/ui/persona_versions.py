"""A persona's earlier versions, how each differs from the present one, and the way back."""

import difflib
import time

import streamlit as st

from duologue.formats import persona_toml
from duologue.formats.transcript import stable_id
from duologue.library import Entry
from duologue.persona import Persona
from duologue.ui import problems, state
from duologue.ui.persona_draft import Draft, discard


def draw(draft: Draft) -> None:
    library = state.workspace().library
    versions = library.persona_versions(draft.entry.id) if draft.entry.saved else []
    if len(versions) < 2:
        st.caption("Each save is kept as a version. When there are two, compare them here.")
        return
    latest, *earlier = versions
    with st.container(horizontal=True, vertical_alignment="bottom"):
        old = st.selectbox(
            f"Compare version {latest.version} with", earlier, format_func=_label, width=320
        )
        restore = st.button(
            f"Restore version {old.version}",
            icon=":material/history:",
            disabled=draft.changed,
            help="Save or discard your changes first." if draft.changed else None,
        )
    if changes := _diff(old.persona, latest.persona):
        st.caption(f"Lines marked − are in version {old.version}, and + in {latest.version}.")
        st.code(changes, language="diff", wrap_lines=True)
    else:
        st.caption("The two are the same.")
    if restore:
        with problems.shown():
            saved = library.save_persona(old.persona, old.id)
            discard(old.id)
            st.toast(f"Restored as version {saved.version}.", icon=":material/check:")
            st.rerun()


def _label(entry: Entry) -> str:
    return f"Version {entry.version}, {time.strftime('%d %b %Y, %H:%M', time.localtime(entry.created))}"


def _diff(old: Persona, new: Persona) -> str:
    lines = list(difflib.unified_diff(_lines(old), _lines(new), n=2, lineterm=""))[3:]
    return "\n".join(" …" if line.startswith("@@") else line for line in lines)


def _lines(persona: Persona) -> list[str]:
    picture = persona.picture and f"(picture {stable_id(persona.picture)[:6]})"
    brief = persona.model_copy(update={"picture": picture, "extra": {}})
    return persona_toml.dumps(brief).splitlines()
