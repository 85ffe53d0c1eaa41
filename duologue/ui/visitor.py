"""Who is at the page, and the workspace that they get."""

import streamlit as st

from duologue.hosting.guard import OWNER_PASS
from duologue.providers import Models
from duologue.store import Database
from duologue.ui import host
from duologue.workspace import OWNER, Workspace

_WORKSPACE = "visitor.workspace"


def admit() -> Workspace:
    """This browser session's workspace."""
    if _WORKSPACE not in st.session_state:
        st.session_state[_WORKSPACE] = _open()
    workspace: Workspace = st.session_state[_WORKSPACE]
    return workspace


def _open() -> Workspace:
    keys = {name: value for name, value in host.secrets().items() if isinstance(value, str)}
    if st.user.get("duologue_pass") == OWNER_PASS:
        return Workspace(Database.open().store(OWNER), Models(keys))
    models = Models(keys, trusted=False, paid=False)
    return Workspace(Database.in_memory().store("guest"), models, trusted=False, kept=False)
