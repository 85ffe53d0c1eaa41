"""The persona library: the gallery, or the editor of the persona that the address names."""

import streamlit as st

from duologue.ui.personas import editor, gallery

st.set_page_config(layout="wide")
with st.container(key="personas"):
    if persona_id := st.query_params.get("p"):
        editor.draw(persona_id)
    else:
        gallery.draw()
