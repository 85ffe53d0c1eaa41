"""Dialogs that stay open, with what was typed in them, when a reply ends and the page reruns."""

import time
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial, wraps
from pathlib import Path
from typing import Literal, NoReturn, ParamSpec

import streamlit as st

from duologue.ui.widgets import forms, problems

P = ParamSpec("P")

_SCRIPT = Path(__file__).with_suffix(".js").read_text("utf-8")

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
                _finish()
            finally:
                inside.reset(outside)

        @wraps(body)
        def ask(*args: P.args, **kwargs: P.kwargs) -> None:
            framed = st.dialog(title, width=width, on_dismiss=forget)(contents)
            st.session_state["dialog"] = partial(framed, *args, **kwargs)

        return ask

    return decorate


def redraw_soon() -> None:
    """Have the dialog that is being drawn drawn again, by itself.

    A rerun of the whole page would make its fields anew, and lose what is being typed.
    """
    st.session_state["dialog-again"] = time.monotonic()


def _finish() -> None:
    data = {"mark": forms.mark(), "again": st.session_state.pop("dialog-again", None)}
    with st.container(key="script-in-dialog"):
        mount = st.components.v2.component("dialog-end", js=_SCRIPT)
        mount(key="dialog-end", data=data, on_tick_change=lambda: None)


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
