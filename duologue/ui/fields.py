"""A field for a whole number that may be left empty."""

import re
from collections.abc import Callable
from typing import Any

import streamlit as st

from duologue.ui import problems, state

_NUMBER = r"^\s*(\d{1,8}|\d{1,2}(,\d{3}){0,2}|\d{3},\d{3})?\s*$"


def optional_number(
    label: str, value: int | None, key: str, change: Callable[[int | None], object], **options: Any
) -> None:
    """A text box, because Streamlit's number box cannot be emptied once it has a default."""
    shown = "" if value is None else str(value)

    @problems.reported
    def changed() -> None:
        digits = re.sub(r"\D", "", st.session_state[key])
        change(int(digits) if digits else None)

    st.text_input(
        label,
        shown,
        key=state.bind(key, shown),
        on_change=changed,
        validate=(_NUMBER, "Give a whole number, or leave it empty."),
        **options,
    )
