"""A chat's transcript, with the actions that only a chat has."""

from collections.abc import Iterator, Mapping
from functools import partial

import streamlit as st

from duologue.domain.conversation import ASSISTANT
from duologue.domain.message import USER, Message, SpeakerId
from duologue.engine.chat import ChatSession
from duologue.request.fit import Plan
from duologue.server.view import Action
from duologue.ui.transcript.component import Transcript
from duologue.ui.widgets import dialogs, models


def draw(chat: ChatSession, plans: Mapping[SpeakerId, Plan]) -> None:
    def other(id: str) -> Transcript:
        opened = ChatSession.open(chat.workspace, id)
        return Transcript(opened, actions=partial(_actions, opened))

    Transcript(chat, plans, partial(_actions, chat), other=other).draw()


def reply_actions(chat: ChatSession, message: Message) -> Iterator[Action]:
    """The ways to get a reply, or another one."""
    last = message.id == chat.conversation.tip and not (chat.running or chat.pending_calls)
    asked = chat.conversation.messages.get(message.parent or "")
    if last and (message.speaker == USER or (message.label == "tool" and message.whole)):
        yield Action("Get a reply", chat.start, "play_arrow", "next")
    if message.speaker != ASSISTANT or not asked:
        return
    said, short = bool(message.text.strip()), message.status != "complete"
    if said and short:
        go_on = partial(chat.go_on, message.id)
        yield Action("Continue", go_on, "play_arrow", "next" if last else "menu")
    if last and short:
        yield Action("Retry", partial(chat.retry, message.id), "refresh", "next")
    else:
        yield Action("Regenerate", partial(chat.regenerate, message.id), "refresh", "row")


def _actions(chat: ChatSession, message: Message) -> Iterator[Action]:
    yield from reply_actions(chat, message)
    if message.speaker != ASSISTANT or not message.parent:
        return
    elsewhere = partial(_other_model_dialog, chat, message)
    yield Action("Regenerate on another model", elsewhere, "swap_horiz")
    if message.text.strip():
        yield Action("Make this a check", partial(_make_check, chat, message), "fact_check")
        yield Action("Use this chat as examples", partial(_make_examples, chat), "school")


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


def _make_check(chat: ChatSession, answer: Message) -> None:
    from duologue.ui.checks.form import make_check_dialog

    asked = (m.text for m in chat.conversation.lineage(answer.parent) if m.speaker == USER)
    make_check_dialog(chat.speaker, next(asked, ""), answer.text)


def _make_examples(chat: ChatSession) -> None:
    from duologue.ui.personas.examples import examples_dialog

    examples_dialog(chat.conversation)
