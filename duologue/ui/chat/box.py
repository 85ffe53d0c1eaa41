"""Where a chat begins and goes on: the welcome, and the message box with the bar beneath it."""

import html
from contextlib import suppress

import streamlit as st

from duologue.domain.conversation import ASSISTANT
from duologue.engine.chat import ChatSession
from duologue.errors import DuologueError, StoreError
from duologue.request.fit import Plan
from duologue.ui.transcript import live, paging
from duologue.ui.widgets import meter, problems, status
from duologue.ui.widgets.avatar import avatar
from duologue.ui.widgets.text import plain


def welcome(chat: ChatSession) -> None:
    persona = chat.speaker.persona
    face = html.escape(avatar(persona))
    picture = f'<img src="{face}" alt="" width="72">' if face.startswith("data:") else face
    with st.container(key="welcome", gap="xsmall"):
        st.html(f'<div class="duologue-face">{picture}</div>')
        st.header(plain(persona.name), anchor=False, text_alignment="center")
        if persona.description:
            st.caption(plain(chat.expand(persona.description[:400])), text_alignment="center")


def starters(chat: ChatSession) -> None:
    with st.container(horizontal=True, horizontal_alignment="center", gap="xsmall"):
        for at, starter in enumerate(map(chat.expand, chat.speaker.persona.starters[:4])):
            label = starter if len(starter) <= 120 else starter[:119] + "…"
            st.button(
                plain(label), f"starter-{at}", on_click=_send, args=(chat, starter), wrap=True
            )
    if latest := chat.before_reset:
        with st.container(horizontal_alignment="center"):
            st.button(
                "Undo the reset",
                icon=":material/undo:",
                type="tertiary",
                on_click=problems.reported(lambda: chat.show(latest.id)),
            )


def message_box(chat: ChatSession) -> None:
    """The box is never disabled, which would drop keystrokes and the focus."""
    st.chat_input(
        f"Message {chat.speaker.persona.called}", key="message", on_submit=_submit, args=(chat,)
    )


def bar(chat: ChatSession, plan: Plan | None) -> None:
    with st.container(key="bar", horizontal=True, vertical_alignment="center", gap="small"):
        st.toggle(
            "Don't remember this",
            key="forget",
            persist_state="session",
            help="The next exchanges are shown, but left out of later requests.",
        )
        meter.popover(chat, ASSISTANT, plan)
        status.totals(chat)
        st.button("Stop", icon=":material/stop:", key="stop", type="primary", on_click=chat.stop)


def _submit(chat: ChatSession) -> None:
    text, branch = st.session_state["message"], chat.conversation.branch()
    settled = chat.begun and not chat.running and branch[-1].status == "complete"
    _send(chat, text)
    paging.latest(chat.conversation.id)
    if settled and chat.running:
        live.redraw(chat)


def _send(chat: ChatSession, text: str) -> None:
    try:
        chat.send(text, remember=not st.session_state.get("forget"))
    except DuologueError as error:
        problems.report(error)
        st.session_state["message"] = text  # Back in the box, to be mended.
        return
    with suppress(StoreError):  # The message's own save will say so.
        chat.workspace.choose_model(chat.speaker.model)
