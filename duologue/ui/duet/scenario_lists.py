"""A scenario's curveballs, memories and lore. Each list ends in a blank row, to add one by."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import streamlit as st

from duologue.domain.base import Frozen
from duologue.domain.lorebook import LoreEntry
from duologue.domain.message import NARRATOR, SpeakerId
from duologue.domain.scenario import MAX_TURNS, Curveball, EarlierLine
from duologue.ui.duet.scenario_form import Form
from duologue.ui.widgets import fields, undo
from duologue.ui.widgets.text import plain

Row = Callable[[str], fields.Field]

_ADD = "Type to add one"
_CUES = {"audience": "Heard only by", "leaves": "Who leaves", "enters": "Who enters"}


def curveballs(form: Form) -> None:
    st.caption("Each comes straight after its turn. Clear its words to remove it.")
    balls, turns = form.scenario.curveballs, form.scenario.turns
    blank = Curveball.model_construct(turn=min(balls[-1].turn + 4 if balls else 4, turns), text="")
    for row in _rows(form, "curveballs", balls, blank, lambda new: form.change(curveballs=new)):
        with st.container(horizontal=True, gap="xsmall"):
            turn, key, change = row("turn")
            bound = fields.bound(key, turn, change)
            st.number_input("After turn", 1, MAX_TURNS, turn, width=80, **bound)
            _line(form, row)
        if len(form.names) > 2 and row("text")[0]:
            _cues(form, row)
    if any(ball.turn > turns for ball in balls):
        st.caption(":orange[A curveball after the last turn is used only as a nudge.]")


def memories(form: Form) -> None:
    st.caption("What one speaker alone remembers from before. Clear a line's words to remove it.")
    blank = EarlierLine.model_construct(speaker=NARRATOR, text="")
    for who in form.players:
        st.markdown(f"**{plain(form.names[who])} remembers**")
        lines = form.scenario.roles[who].history
        for row in _rows(form, f"history-{who}", lines, blank, partial(_remember, form, who)):
            with st.container(horizontal=True, gap="xsmall"):
                _line(form, row)


def lore(form: Form) -> None:
    st.caption("Background for every speaker, sent when it hears one of the keys.")
    book = form.scenario.lore

    def store(entries: list[Any]) -> None:
        form.change(lore=book.altered(entries=entries))

    for row in _rows(form, "lore", book.entries, LoreEntry(content=""), store, words="content"):
        with st.container(horizontal=True, gap="xsmall"):
            fields.words("Keys", *row("keys"), placeholder="will, estate", width=180)
            fields.text("What it adds", *row("content"), placeholder=_ADD)


def _remember(form: Form, who: SpeakerId, lines: list[Any]) -> None:
    form.change(who, history=lines)


def _line(form: Form, row: Row) -> None:
    fields.choice("Voice", form.voices, *row("speaker"), width=140)
    fields.text("Words", *row("text"), placeholder=_ADD)


def _cues(form: Form, row: Row) -> None:
    with st.grid(3, min_column_width=150):
        for name, label in _CUES.items():
            chosen, key, change = row(name)
            bound = fields.bound(key, list(chosen), change)
            st.multiselect(
                label, form.names, chosen, form.voices.__getitem__, placeholder="", **bound
            )


def _rows(
    form: Form,
    name: str,
    items: Sequence[Frozen],
    blank: Frozen,
    store: Callable[[list[Any]], None],
    words: str = "text",
) -> Iterator[Row]:
    """A row is an item for as long as its field `words` holds some."""
    rows = [dict(vars(item)) for item in items]
    pending = st.session_state.setdefault(f"{form.key}-{name}-new", {})  # Set before its words.
    rows.append(vars(blank) | pending)
    removals = f"{form.key}-{name}-removals"  # Rows move up when one goes, so need new keys.
    prefix = f"{form.key}-{name}-{st.session_state.setdefault(removals, 0)}"

    def put(at: int, field: str, value: object) -> None:
        changed = [*rows[:at], rows[at] | {field: value}, *rows[at + 1 :]]
        kept = [row for row in changed if str(row[words]).strip()]
        if at == len(items) == len(kept):
            pending[field] = rows[at][field] = value
            return
        store(kept)
        rows[at][field] = value
        pending.clear()
        if len(kept) < len(items):
            st.session_state[removals] += 1
            undo.offer("Removed that row.", partial(store, list(items)))

    def field(at: int, name: str) -> fields.Field:
        return rows[at][name], f"{prefix}-{at}-{name}", partial(put, at, name)

    return (partial(field, at) for at in range(len(rows)))
