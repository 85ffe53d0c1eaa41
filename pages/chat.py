"""Chat with one persona."""

import streamlit as st

from duologue.chat import ChatSession
from duologue.errors import NotFoundError
from duologue.session import WrongKindError
from duologue.ui import chat_box, chat_lines, chat_sidebar, models, problems, state, status
from duologue.ui.transcript import forecasts

try:
    chat = state.current(ChatSession)
except WrongKindError:
    state.open_conversation(st.query_params["c"], "duet")
except NotFoundError as error:
    problems.report(error)
    chat = None
if chat is None:
    chat = ChatSession.new(state.workspace(), state.speaker_for("assistant"))
    state.hold(ChatSession, chat)
with st.container(), problems.shown():
    chat.refresh()
    if not chat.speaker.model:
        chat.recast("a", model=state.workspace().default_model())

with st.bottom:
    with st.container():
        status.saving(chat)
    chat_box.message_box(chat)

with st.container():
    if not chat.begun:
        chat_box.welcome(chat)
# The first forecast loads tiktoken, so an empty page leaves it until all else is drawn.
plans = forecasts(chat) if chat.begun else {}
chat_lines.draw(chat, plans)
with st.container():
    if not chat.begun:
        chat_box.starters(chat)
    models.readiness(chat.speaker.model, "chat")

chat_sidebar.draw(chat)
with st.bottom:
    chat_box.bar(chat, (plans or forecasts(chat)).get("a"))
