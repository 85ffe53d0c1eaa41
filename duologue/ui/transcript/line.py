"""One message of a transcript."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import streamlit as st

from duologue.domain import captions
from duologue.domain.conversation import ASSISTANT, Conversation
from duologue.domain.message import Message
from duologue.domain.receipt import Source
from duologue.engine.session import Session
from duologue.ui.widgets import problems
from duologue.ui.widgets.avatar import avatar
from duologue.ui.widgets.text import blocks, plain

#: A message's menu: what each entry says, and what it does.
Actions = dict[str, Callable[[], object]]


@contextmanager
def frame(conversation: Conversation, message: Message) -> Iterator[None]:
    """The bubble. Its key styles it, and keeps it still when others come and go."""
    voice = message.speaker
    if voice in conversation.speakers:
        persona = conversation.speakers[voice].persona
        role, face, name = "assistant", avatar(persona), message.name or persona.name
    else:
        role, face, name = voice, "🎬" if voice == "narrator" else "🙂", message.name
    key = f"line-{conversation.kind}-{voice}-{message.id}"
    if conversation.kind == "duet" and message.label:
        key += f"-as-{message.label[:20]}" + (
            f"-to-{message.audience[0]}" if message.audience else ""
        )
    with st.container(key=key), st.chat_message(role, avatar=face):
        if name and (conversation.kind == "duet" or _is_guest(conversation, message)):
            st.markdown(f"**{plain(name)}**")
        yield


def body(message: Message) -> None:
    if message.reasoning.strip():
        with st.expander("Thinking", type="compact"):
            st.text(message.reasoning.strip())
    if message.speaker == "user" or message.kind == "direction":
        st.text(message.text)
    elif message.text.strip():
        for block in blocks(message.text):
            st.markdown(block, anchors=False)
    if receipt := message.receipt:
        _sources(receipt.sources)
        if receipt.error:
            problems.show(receipt.error)
        for notice in receipt.notices:
            st.caption(f":material/info: {plain(notice)}")


def under(session: Session, message: Message, badges: list[str], actions: Actions) -> None:
    """The row below a message: its marks and counts, its other versions, and its menu."""
    warnings = [captions.ending(message)]
    marks = [*badges, "Pinned" * message.pinned, "Not remembered" * (not message.remember)]
    words = [
        *(f":orange-badge[{warning}]" for warning in warnings if warning),
        *(f":gray-badge[{plain(mark)}]" for mark in marks if mark),
        plain(captions.receipt(message)),
    ]
    with st.container(
        key=f"under-{message.id}",
        horizontal=True,
        horizontal_alignment="right",
        vertical_alignment="center",
        gap="xsmall",
    ):
        if said := " ".join(words).strip():
            st.caption(said, width="stretch" if message.receipt else "content")
        _versions(session, message)
        if actions:
            key = f"icon-menu-{message.id}"
            st.menu_button(
                "Message actions",
                list(actions),
                key=key,
                icon=":material/more_horiz:",
                type="tertiary",
                on_click=problems.reported(lambda: actions[st.session_state[key]]()),
            )


def _versions(session: Session, message: Message) -> None:
    ids = [version.id for version in session.conversation.versions(message)]
    if len(ids) < 2:
        return
    at = ids.index(message.id)

    def step(label: str, icon: str, to: int) -> None:
        st.button(
            f"{label} version",
            key=f"icon-{label}-{message.id}",
            icon=f":material/chevron_{icon}:",
            type="tertiary",
            disabled=not 0 <= to < len(ids),
            on_click=problems.reported(lambda: session.show(ids[to])),
        )

    step("Previous", "left", at - 1)
    st.caption(f"{at + 1} / {len(ids)}", width="content")
    step("Next", "right", at + 1)


def _sources(sources: list[Source]) -> None:
    if sources:
        with st.expander(f"Sources and actions ({len(sources)})", type="compact"):
            for source in sources:
                st.markdown(f"**{source.kind.capitalize()}** {plain(source.title)}")
                st.text(source.detail)


def _is_guest(conversation: Conversation, message: Message) -> bool:
    """Whether someone other than the chat's persona said this, as in an imported group chat."""
    return message.speaker == ASSISTANT and message.name not in (
        "",
        conversation.speakers[ASSISTANT].persona.name,
    )
