"""Making and revoking the bearer tokens with which other programs reach /v1."""

from collections.abc import Sequence
from datetime import datetime

import streamlit as st

from duologue.store.access import Token
from duologue.ui import state, visitor
from duologue.ui.widgets import clock, dialogs, forms, labels
from duologue.ui.widgets.text import plain

NOT_FOR_GUESTS = "A guest's personas are not kept, so they cannot be served."

_MADE = "token-made"


def draw() -> None:
    workspace = state.workspace()
    if not workspace.kept:
        st.info(NOT_FOR_GUESTS)
        return
    st.caption("A token lets another program chat with your personas.")
    st.button("Make a token", icon=":material/add:", type="primary", on_click=make)
    names = {entry.id: entry.name for entry in workspace.personas.all()}
    for token in workspace.store.tokens.all():
        named = token.altered(personas=[names.get(id, id) for id in token.personas])
        made = datetime.fromtimestamp(token.created, clock.zone())
        about = f"{named.terms} · made {made.day} {made:%b %Y, %H:%M}"
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            st.markdown(f"**{plain(token.name)}**  \n:small[{plain(about)}]", width="stretch")
            st.button(
                "Revoke", f"revoke-{token.id}", type="tertiary", on_click=_revoke, args=(token,)
            )


def make(personas: Sequence[str] = ()) -> None:
    st.session_state.pop(_MADE, None)
    _make_dialog(personas)


@dialogs.dialog("Make a token")
def _make_dialog(personas: Sequence[str]) -> None:
    workspace = state.workspace()
    if _MADE not in st.session_state:
        named, form = labels.personas(workspace.personas.all()), st.empty()
        with form.form("token", border=False):
            name = st.text_input("What it is for", placeholder="Our web site", max_chars=200)
            chosen = st.multiselect(
                "Personas", named, personas, named.__getitem__, placeholder="All"
            )
            daily = st.number_input("Most tokens a day", 1, value=None, placeholder="No limit")
            saves = st.checkbox("Store its conversations")
            if not st.form_submit_button("Make it", type="primary"):
                return
        token = Token(email=visitor.verified_email()).altered(
            name=name.strip() or Token().name, personas=chosen, daily_tokens=daily, saves=saves
        )
        st.session_state[_MADE] = workspace.store.tokens.create(token)
        form.empty()
    st.code(st.session_state[_MADE], language=None, wrap_lines=True)
    st.caption("Copy it now. It cannot be shown again.")
    if st.button("Done", type="primary"):
        del st.session_state[_MADE]
        dialogs.close()


@dialogs.dialog("Revoke this token?")
def _revoke(token: Token) -> None:
    st.markdown(f"Any program that uses **{plain(token.name)}** will be refused from now on.")
    if st.button("Revoke it", forms.once("revoke"), type="primary"):
        state.workspace().store.tokens.revoke(token.id)
        dialogs.close()
