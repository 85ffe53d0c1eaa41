"""A field for a temperature that may be left to the model."""

from collections.abc import Callable

import streamlit as st

from duologue.ui import state

_ALLOWED = r"^\s*([01]([.,][0-9]*)?|[.,][0-9]+|2([.,]0*)?)?\s*$"


def optional(
    value: float | None, key: str, change: Callable[[float | None], object], placeholder: str
) -> None:
    """A text box, because Streamlit's number box cannot be emptied once it has a default."""
    shown = "" if value is None else f"{value:f}".rstrip("0").rstrip(".")

    def changed() -> None:
        typed = st.session_state[key].strip().replace(",", ".")
        change(float(typed) if typed else None)

    st.text_input(
        "Temperature",
        shown,
        key=state.bind(key, shown),
        on_change=changed,
        placeholder=placeholder,
        validate=(_ALLOWED, "Give a number from 0 to 2, or leave it empty."),
    )
