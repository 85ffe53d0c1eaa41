"""Connections, the user's name, and backups."""

import streamlit as st

from duologue.ui import state
from duologue.ui.personas.importing import drop_zone
from duologue.ui.settings import connections
from duologue.ui.settings.backup import backup_panel
from duologue.ui.widgets import problems

workspace = state.workspace()

st.header("Settings", anchor=False)
st.caption("Where your models come from, what personas call you, and a copy of your work.")
providers, profile, backup = st.tabs(["Connections", "You", "Backup"])

with providers, problems.shown():
    connections.draw()
    if workspace.trusted:
        with st.expander("Import connections from Taotie's config.json"):
            drop_zone("settings")

with profile, problems.shown():

    @problems.reported
    def rename() -> None:
        workspace.store.preferences.set("user_name", st.session_state["user-name"].strip())

    name = workspace.store.preferences.get("user_name") or ""
    st.text_input(
        "Your name",
        name,
        key=state.bind("user-name", name),
        max_chars=100,
        placeholder="User",
        on_change=rename,
        width=360,
    )
    st.caption("New chats put it wherever a persona says `{{user}}`.")

with backup:
    backup_panel()
