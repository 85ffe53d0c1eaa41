"""Chat with one persona."""

from functools import partial

import streamlit as st

from duologue.domain.conversation import ASSISTANT
from duologue.engine.chat import ChatSession
from duologue.engine.session import WrongKindError
from duologue.errors import NotFoundError
from duologue.ui import state
from duologue.ui.chat import box, heading, lines, sidebar
from duologue.ui.transcript.marks import forecasts
from duologue.ui.widgets import models, problems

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
        chat.recast(ASSISTANT, model=state.workspace().default_model())

with st.bottom:
    box.message_box(chat)

heading.draw(chat)
# The first forecast loads tiktoken, so an empty page leaves it until all else is drawn.
plans = forecasts(chat) if chat.begun else {}
lines.draw(chat, plans)
with st.container():
    if not chat.begun:
        heading.starters(chat)
    use = partial(sidebar.use_model, chat)
    if chat.speaker.persona.tools or chat.speaker.persona.mock_tools:
        models.offer_for_tools(chat.speaker.model, use)
    models.readiness(chat.speaker.model, "chat", use)

sidebar.draw(chat)
with st.bottom:
    box.bar(chat, (plans or forecasts(chat)).get(ASSISTANT))
