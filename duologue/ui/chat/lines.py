"""A chat's transcript, with the actions that only a chat has."""

from collections.abc import Mapping
from functools import partial

import streamlit as st

from duologue.domain.conversation import ASSISTANT
from duologue.domain.message import Message, SpeakerId
from duologue.engine.chat import ChatSession
from duologue.request.fit import Plan
from duologue.ui.transcript import actions, line
from duologue.ui.transcript.view import Transcript
from duologue.ui.widgets import dialogs, models, problems


def draw(chat: ChatSession, plans: Mapping[SpeakerId, Plan]) -> None:
    Transcript(chat, plans, partial(_actions, chat), extra=partial(_next_step, chat)).draw()


def _actions(chat: ChatSession, message: Message) -> line.Actions:
    own: line.Actions = {}
    asked = chat.conversation.messages.get(message.parent or "")
    if message.speaker == ASSISTANT and asked:
        own[":material/refresh: Regenerate"] = partial(chat.regenerate, message.id)
        own[":material/swap_horiz: Regenerate on another model"] = partial(
            _other_model_dialog, chat, message
        )
        if message.text.strip():
            if message.status != "complete":
                own[":material/play_arrow: Continue"] = partial(chat.go_on, message.id)
            own[":material/fact_check: Make this a check"] = partial(
                _make_check, chat, asked, message
            )
            own[":material/school: Use this chat as examples"] = partial(_make_examples, chat)
    return own | actions.common(chat, message)


def _next_step(chat: ChatSession, message: Message) -> None:
    """When the last message is not a whole reply, offer the obvious way on."""
    if message.id != chat.conversation.tip or chat.running:
        return
    if message.speaker == "user":
        st.button("Get a reply", "answer", icon=":material/play_arrow:", on_click=chat.start)
    elif message.speaker == ASSISTANT and message.status != "complete":
        with st.container(horizontal=True, gap="xsmall"):
            if message.text.strip():
                go_on = problems.reported(partial(chat.go_on, message.id))
                st.button("Continue", icon=":material/play_arrow:", on_click=go_on)
            retry = problems.reported(partial(chat.retry, message.id))
            st.button("Retry", icon=":material/refresh:", on_click=retry)


@dialogs.dialog("Regenerate on another model")
def _other_model_dialog(chat: ChatSession, message: Message) -> None:
    model = st.session_state.get("other-model") or chat.speaker.model
    models.model_picker(
        "Model", model, "other-model-picker", partial(st.session_state.__setitem__, "other-model")
    )
    ready = models.readiness(model, "other-model-ready")
    st.caption("The new reply goes beside this one. The chat stays on its own model.")
    if st.button("Regenerate", type="primary", disabled=not ready):
        chat.regenerate(message.id, model=model)
        dialogs.close()


def _make_check(chat: ChatSession, question: Message, answer: Message) -> None:
    from duologue.ui.checks.form import make_check_dialog

    make_check_dialog(chat.speaker, question.text, answer.text)


def _make_examples(chat: ChatSession) -> None:
    from duologue.ui.personas.examples import examples_dialog

    examples_dialog(chat.conversation)
