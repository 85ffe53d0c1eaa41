"""Fields that show a stored value, and hand each edit to a function that stores it."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import streamlit as st

from duologue.errors import FormatError
from duologue.ui.widgets import problems
from duologue.ui.widgets.text import plain

#: What each function here takes after the label: the value, a key, and what stores an edit.
Field = tuple[Any, str, Callable[[Any], None]]

_COMMA = re.compile(r"\s*(/.+?/[a-z]*(?=\s*(?:,|$))|[^,]+)")  # A /pattern/ may hold commas.
_WHOLE = re.compile(r"-?(\d{1,10}|\d{1,3}(,\d{3}){1,3})")
_DECIMAL = re.compile(r"-?(\d{1,10}[.,]?\d*|[.,]\d+)")


def bound(name: str, value: object, change: Callable[[Any], object]) -> dict[str, Any]:
    """The `key` and `on_change` for any widget. Give it `value` as its default too.

    When the stored value has changed under a widget, a new widget takes its place. Every message
    from the browser repeats what its widgets hold, so if the old one were set instead, a message
    already on its way would pass for the user changing it back.
    """
    if st.session_state.get(key_of(name), value) != value:
        remake(name)
    key = key_of(name)
    return {"key": key, "on_change": problems.reported(lambda: change(st.session_state[key]))}


def key_of(name: str) -> str:
    """A key that changes with each `remake`. focus.js knows its form."""
    return f"{name}--{times_remade(name)}"


def remake(name: str) -> None:
    """Have a new widget take this one's place. That is also how a menu is closed."""
    _remade()[name] += 1


def times_remade(name: str) -> int:
    return _remade()[name]


def _remade() -> Counter[str]:
    counts: Counter[str] = st.session_state.setdefault("remade", Counter())
    return counts


def text(
    label: str,
    value: str,
    key: str,
    change: Callable[[str], object],
    *,
    area: bool = False,
    **options: Any,
) -> None:
    """If `change` raises FormatError, the text stays with the cause under it, and holds up Save."""
    refusal = f"refusal-{key}"

    def changed(typed: str) -> None:
        st.session_state.pop(refusal, None)
        try:
            change(typed)
        except FormatError as error:  # Beneath the field, its name goes without saying.
            st.session_state[refusal] = typed, str(error).rpartition(": ")[2]

    refused, cause = st.session_state.get(refusal, (None, ""))
    if refused != st.session_state.get(key_of(key)):
        cause = ""
    widget: Callable[..., object] = st.text_area if area else st.text_input
    with st.container(gap="xxsmall", width=options.pop("width", "stretch")):
        widget(label, value, **bound(key, refused if cause else value, changed), **options)
        if cause:
            with st.container(key=f"refused-{key}"):
                st.markdown(f":red[:small[{plain(cause.removesuffix('.'))}.]]")


def lines(
    label: str,
    value: Sequence[str],
    key: str,
    change: Callable[[list[str]], object],
    **options: Any,
) -> None:
    """A list, with an item on each line."""

    def parse(typed: str) -> None:
        change([*filter(None, map(str.strip, typed.splitlines()))])

    text(label, "\n".join(value), key, parse, area=True, height="content", **options)


def words(
    label: str,
    value: Sequence[str],
    key: str,
    change: Callable[[list[str]], object],
    **options: Any,
) -> None:
    """A list, with commas between its items."""

    def parse(typed: str) -> None:
        change([*filter(None, map(str.strip, _COMMA.findall(typed)))])

    text(label, ", ".join(value), key, parse, **options)


def checkbox(
    label: str, value: bool, key: str, change: Callable[[bool], object], **options: Any
) -> None:
    st.checkbox(label, value, **bound(key, value, change), **options)


def choice(
    label: str,
    options: Mapping[str, str],
    value: str,
    key: str,
    change: Callable[[str], object],
    **more: Any,
) -> None:
    """`options` has the words for each value.

    A select box knows its options by their words, so it is made anew when those change.
    """
    key = f"{key}--{hash(tuple(options.values()))}"
    st.selectbox(
        label,
        options,
        [*options].index(value),
        options.__getitem__,
        **bound(key, value, change),
        **more,
    )


def optional_number(
    label: str, value: int | None, key: str, change: Callable[[int | None], object], **options: Any
) -> None:
    """A text box, because Streamlit's number box cannot be emptied once it has a default."""

    def parse(typed: str) -> None:
        if typed.strip() and not _WHOLE.fullmatch(typed.strip()):
            raise FormatError("Give a whole number, or leave it empty.")
        change(int(typed.replace(",", "")) if typed.strip() else None)

    text(label, "" if value is None else str(value), key, parse, **options)


def optional_decimal(
    label: str,
    value: float | None,
    key: str,
    change: Callable[[float | None], object],
    **options: Any,
) -> None:
    def parse(typed: str) -> None:
        if typed.strip() and not _DECIMAL.fullmatch(typed.strip()):
            raise FormatError("Give a number, or leave it empty.")
        change(float(typed.replace(",", ".")) if typed.strip() else None)

    shown = "" if value is None else f"{value:f}".rstrip("0").rstrip(".")
    text(label, shown, key, parse, **options)
