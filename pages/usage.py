"""Tokens and cost: one conversation turn by turn, and totals."""

import streamlit as st

from duologue.ui import state
from duologue.ui.usage import totals, turns

st.header("Usage", anchor=False)
st.caption("A model has no memory. Every turn sends the history again, and is billed for it again.")

store = state.workspace().store
recent = store.conversations.recent(turns.CHOICES)
if recent:
    turns.draw(recent)
if recent or not store.usage.is_empty():
    st.subheader("Totals", anchor=False)
    totals.draw()
else:
    with st.container(border=True):
        st.markdown("**Nothing to count yet**")
        st.caption("After a few turns of a chat or duet, its tokens and cost are charted here.")
        st.page_link(state.PAGES["chat"], label="Start a chat", icon=":material/chat_bubble:")
