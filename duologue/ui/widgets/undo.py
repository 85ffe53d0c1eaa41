"""The bar that says what has just been removed or replaced, and takes it back."""

import time
from collections.abc import Callable
from typing import NamedTuple

import streamlit as st

from duologue.ui.widgets import problems
from duologue.ui.widgets.text import plain

_KEY = "undo-offer"
_SECONDS = 30  # The style sheet fades the bar after as long.


class _Offer(NamedTuple):
    news: str
    restore: Callable[[], object]
    made: float


def offer(news: str, restore: Callable[[], object]) -> None:
    """Say what was done, with an Undo button that calls `restore`. It replaces an earlier offer."""
    st.session_state[_KEY] = _Offer(news, restore, time.monotonic())


def forget() -> None:
    st.session_state.pop(_KEY, None)


def draw() -> None:
    held: _Offer | None = st.session_state.get(_KEY)
    if not held or time.monotonic() - held.made > _SECONDS:
        return

    @problems.reported
    def restore() -> None:
        forget()
        held.restore()

    with st.container(
        key=f"undo-bar-{held.made}", horizontal=True, vertical_alignment="center", wrap=False
    ):
        st.markdown(plain(held.news))
        st.button("Undo", "undo", icon=":material/undo:", type="tertiary", on_click=restore)
        st.button("Dismiss", "icon-undo", icon=":material/close:", type="tertiary", on_click=forget)
