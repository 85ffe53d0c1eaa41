"""The editor's Lore tab."""

from functools import partial

import streamlit as st

from duologue.domain.lorebook import LoreEntry
from duologue.domain.persona import Persona
from duologue.ui.personas.rows import Rows
from duologue.ui.widgets import fields
from duologue.ui.widgets.drafts import Draft

_KEYS = "With commas between them. One written /pattern/flags is a regular expression."
_SWITCHES = {
    "constant": "Always send it",
    "whole_words": "Match whole words",
    "case_sensitive": "Match letter case",
}


def draw(draft: Draft[Persona]) -> None:
    st.caption("Background that joins the prompt only when one of its keys comes up in the talk.")
    rows = Rows[LoreEntry](
        draft,
        "entry",
        lambda persona: persona.lore.entries,
        lambda new: {"lore": draft.value.lore.altered(entries=new)},
    )
    for at, _ in rows.cards():
        _entry(rows, at)
    rows.add_button("Add an entry", LoreEntry(content=""))
    if rows.items:
        _limits(draft)


def _entry(rows: Rows[LoreEntry], at: int) -> None:
    fields.words("Keys", *rows.field(at, "keys"), placeholder="lamp, light", help=_KEYS)
    fields.text("What it adds", *rows.field(at, "content"), area=True, height="content")
    with st.expander("When it is sent", type="compact", key=rows.key(at, "when")):
        with st.container(horizontal=True):
            for name, label in _SWITCHES.items():
                fields.checkbox(label, *rows.field(at, name))
        fields.words("Only with one of these too", *rows.field(at, "also"), help=_KEYS)
        fields.words("Never with one of these", *rows.field(at, "unless"), help=_KEYS)
        priority, key, change = rows.field(at, "priority")
        fields.optional_decimal(
            "Priority",
            priority,
            key,
            lambda new: change(new or 0),
            help="The lowest is dropped first when the budget runs out.",
        )


def _limits(draft: Draft[Persona]) -> None:
    field = partial(draft.field, within="lore")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        fields.optional_number("Messages searched", *field("scan_depth"), width=150)
        fields.optional_number("Token budget", *field("token_budget"), width=150)
        fields.checkbox("One entry can call up another", *field("recursive"))
