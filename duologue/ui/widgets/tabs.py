"""The sidebar of the chat and duet pages: the set-up on one tab, the history on the other."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from duologue.engine.session import Session
from duologue.ui.widgets import history, problems


@contextmanager
def tabs(session: Session | None) -> Iterator[None]:
    """Draw in the Set-up tab. The history is read only while its own tab is open."""
    set_up, past = st.sidebar.tabs(["Set-up", "History"], key="sidebar-tab", on_change="rerun")
    with set_up, problems.shown():
        yield
    if past.open:
        with past, problems.shown():
            history.history_list(session.conversation.id if session else None)


def on_history() -> bool:
    return st.session_state.get("sidebar-tab") == "History"
