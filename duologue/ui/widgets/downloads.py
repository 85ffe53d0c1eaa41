"""A conversation's Download menu."""

from collections.abc import Callable, Mapping
from functools import partial

import streamlit as st

from duologue.domain.conversation import Conversation
from duologue.engine.session import Session
from duologue.formats.text.decoding import file_name

Writer = Callable[[Conversation], str]

_TYPES = {"md": "text/markdown", "html": "text/html"}


def menu(session: Session, files: Mapping[str, tuple[Writer, str]]) -> None:
    """`files` has, by label, each file's writer and the ending of its name."""
    empty = not session.conversation.messages
    with st.popover("Download", icon=":material/download:", disabled=empty), st.container(gap=None):
        for label, (write, ending) in files.items():
            suffix = ending.rpartition(".")[2]
            st.download_button(
                label,
                partial(lambda write: write(session.conversation.snapshot()), write),
                file_name(session.conversation.title, ending),
                _TYPES.get(suffix, f"application/{suffix}"),
                on_click="ignore",
                type="tertiary",
            )
