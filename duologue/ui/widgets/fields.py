"""A field for a whole number that may be left empty."""

import re
from collections.abc import Callable
from typing import Any

import streamlit as st

from duologue.errors import FormatError
from duologue.ui import state
from duologue.ui.widgets import problems
from duologue.ui.widgets.text import plain

_NUMBER = r"^\s*(\d{1,8}|\d{1,2}(,\d{3}){0,2}|\d{3},\d{3})?\s*$"


def optional_number(
    label: str, value: int | None, key: str, change: Callable[[int | None], object], **options: Any
) -> None:
    """A text box, because Streamlit's number box cannot be emptied once it has a default."""
    shown, refusal = "" if value is None else str(value), f"refused-{key}"

    @problems.reported
    def changed() -> None:
        digits = re.sub(r"\D", "", st.session_state[key])
        try:
            change(int(digits) if digits else None)
        except FormatError as error:  # Beneath the field, its name goes without saying.
            st.session_state[refusal] = str(error).rpartition(": ")[2]

    cause = st.session_state.pop(refusal, "")
    with st.container(gap="xxsmall", width=options.pop("width", "stretch")):
        st.text_input(
            label,
            shown,
            key=key if cause else state.bind(key, shown),
            on_change=changed,
            validate=(_NUMBER, "Give a whole number, or leave it empty."),
            **options,
        )
        if cause:
            st.markdown(f":red[:small[{plain(cause)}]]")
