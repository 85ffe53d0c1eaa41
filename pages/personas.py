"""The persona library: the gallery, or the editor of the persona that the address names."""

import streamlit as st

from duologue.ui import persona_editor, persona_gallery

st.set_page_config(layout="wide")
with st.container(key="personas"):
    if persona_id := st.query_params.get("p"):
        persona_editor.draw(persona_id)
    else:
        persona_gallery.draw()
