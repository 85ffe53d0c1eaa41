"""The gallery of personas, under the two ways to add one."""

import html
import math

import streamlit as st

from duologue.domain import macros
from duologue.domain.persona import Persona
from duologue.formats.personas.plain_prompt import from_sentence
from duologue.library.shelf import Entry
from duologue.ui import state
from duologue.ui.personas.editing import NEW, has_edits, origin, show, start_duet
from duologue.ui.personas.importing import drop_zone
from duologue.ui.widgets import problems, unreadable
from duologue.ui.widgets.avatar import portrait
from duologue.ui.widgets.text import plain

_PAGE = 24


def draw() -> None:
    st.header("Personas", anchor=False)
    st.caption("Who a model is asked to be. Pick one, write one, or bring your own.")
    library = state.workspace().personas
    left, right = st.columns(2, gap="large")
    panel = st.container()
    with left:
        _create()
    with st.container():
        unreadable.draw(library.unreadable, library.delete)
        for problem in library.broken_files:
            st.warning(plain(problem), icon=":material/warning:")
    gallery = st.container()
    with right:
        drop_zone("personas", panel)
    with gallery:
        _gallery(library.all())


def _create() -> None:
    with st.form("sentence", border=False):
        sentence = st.text_input(
            "Create one from a sentence",
            placeholder="You are a pirate who gives careful tax advice.",
        )
        with st.container(horizontal=True):
            create = st.form_submit_button("Create", type="primary", icon=":material/add:")
            blank = st.form_submit_button("Write one in full", type="tertiary")
    if blank or (create and not sentence.strip()):
        show(NEW, sentence)
        st.rerun()
    if create:
        with problems.shown():
            show(state.workspace().personas.save(from_sentence(sentence)).id)
            st.rerun()


def _gallery(entries: list[Entry[Persona]]) -> None:
    search = st.text_input(
        "Search personas",
        key="persona-search",
        placeholder=f"Search {len(entries):,} personas",
        icon=":material/search:",
        label_visibility="collapsed",
        live=True,
        persist_state="session",
    )
    found = _matching(entries, search.casefold().split())
    if not found:
        st.caption(f"No persona mentions “{plain(search)}”.")
        return
    grid = st.grid(min_column_width=250)
    pages = math.ceil(len(found) / _PAGE)
    with st.container(horizontal_alignment="center"):
        page = st.pagination(pages, key=f"persona-page-{search}") if pages > 1 else 1
    for entry in found[(page - 1) * _PAGE : page * _PAGE]:
        with grid.container(border=True, key=f"persona-{entry.id}"):
            _card(entry)


def _matching(entries: list[Entry[Persona]], words: list[str]) -> list[Entry[Persona]]:
    """Those that hold every word, with matches in the name first."""

    def holds(*texts: str) -> bool:
        return not words or all(map(" ".join(texts).casefold().__contains__, words))

    found = [
        entry
        for entry in entries
        if holds(entry.name, entry.value.description, entry.value.system, *entry.value.tags)
    ]
    return sorted(found, key=lambda entry: not holds(entry.name))


def _card(entry: Entry[Persona]) -> None:
    persona = entry.value
    about = persona.description or persona.system or "".join(e.user for e in persona.examples[:1])
    blurb = macros.expand(about[:300], char=persona.called, user="you")
    note = "Has unsaved changes" if has_edits(entry.id) else origin(entry)
    names = f"<div><b>{html.escape(persona.name)}</b><small>{note}</small></div>"
    st.html(
        f'<div class="duologue-persona">{portrait(persona)}{names}</div>'
        f'<p class="duologue-blurb">{html.escape(blurb)}</p>'
    )
    with st.container(horizontal=True, gap="small", vertical_alignment="center"):
        if st.button("Chat", f"chat-{entry.id}", icon=":material/chat_bubble:"):
            state.start_chat(entry.id)
        if st.button("Duet", f"duet-{entry.id}", type="tertiary"):
            start_duet(entry.id)
        st.button("Edit", f"edit-{entry.id}", type="tertiary", on_click=show, args=(entry.id,))
