"""Names stored documents that cannot be read, and offers to delete them."""

from collections.abc import Callable, Iterable

import streamlit as st

from duologue.formats.stored import UnreadableError
from duologue.ui.widgets import problems
from duologue.ui.widgets.text import plain


def draw(errors: Iterable[UnreadableError], delete: Callable[[str], None]) -> None:
    for error in errors:
        st.warning(plain(str(error)), icon=":material/warning:")
        st.button(
            "Delete it for good",
            key=f"unreadable-{error.id}",
            icon=":material/delete:",
            type="tertiary",
            on_click=problems.reported(delete),
            args=(error.id,),
        )
