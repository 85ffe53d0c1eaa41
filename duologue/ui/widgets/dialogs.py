"""Dialogs that stay open, with what was typed in them, when a reply ends and the page reruns."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial, wraps
from typing import Literal, NoReturn, ParamSpec

import streamlit as st

from duologue.ui.widgets import problems

P = ParamSpec("P")

#: Whether what is being drawn is part of a dialog.
inside = ContextVar("inside_dialog", default=False)


def dialog(
    title: str, width: Literal["small", "medium", "large"] = "small"
) -> Callable[[Callable[P, None]], Callable[P, None]]:
    """Like st.dialog, but a call asks for the dialog, from a callback or from the page.

    It is drawn at the end of each full run until it is dismissed or calls `close`.
    """

    def decorate(body: Callable[P, None]) -> Callable[P, None]:
        @wraps(body)
        def contents(*args: P.args, **kwargs: P.kwargs) -> None:
            if not is_open():  # Its dismissal came with an edit, and so reran only the dialog.
                st.rerun()
            outside = inside.set(True)
            try:
                with problems.shown():
                    body(*args, **kwargs)
            finally:
                inside.reset(outside)

        @wraps(body)
        def ask(*args: P.args, **kwargs: P.kwargs) -> None:
            framed = st.dialog(title, width=width, on_dismiss=forget)(contents)
            st.session_state["dialog"] = partial(framed, *args, **kwargs)

        return ask

    return decorate


def draw() -> None:
    if asked := st.session_state.get("dialog"):
        asked()


def is_open() -> bool:
    return "dialog" in st.session_state


def forget() -> None:
    st.session_state.pop("dialog", None)


def close() -> NoReturn:
    forget()
    st.rerun()
