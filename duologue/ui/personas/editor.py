"""One persona's page: what it is, what can be done with it, and its fields."""

from functools import partial

import streamlit as st

from duologue import formats
from duologue.domain.persona import Persona
from duologue.engine.chat import ChatSession
from duologue.errors import FormatError, NotFoundError
from duologue.formats.personas import card_png, persona_toml
from duologue.library import scenarios
from duologue.library.shelf import Entry
from duologue.request import tokens
from duologue.ui import state
from duologue.ui.personas import form, versions
from duologue.ui.personas.editing import NEW, Draft, discard, draft_of, origin, show, start_duet
from duologue.ui.widgets import dialogs, problems
from duologue.ui.widgets.avatar import portrait
from duologue.ui.widgets.text import plain


def draw(persona_id: str) -> None:
    back = ":material/arrow_back:"
    st.button("All personas", icon=back, type="tertiary", on_click=show, args=(None,))
    try:
        draft = draft_of(persona_id)
    except NotFoundError as error:
        problems.show(error)
        return
    top = st.container()
    prompt, examples, settings, earlier = st.tabs(
        ["Prompt", "Examples", "Settings", "Versions"], key=f"persona-tabs-{persona_id}"
    )
    with prompt:
        form.prompt(draft)
    with examples:
        form.examples(draft)
    with settings:
        form.settings(draft)
    with earlier:
        versions.draw(draft)
    # Drawn last, so that it acts on what was typed just before the click.
    with top:
        _heading(draft)
        with problems.shown():
            _actions(draft)


def _heading(draft: Draft) -> None:
    persona = draft.unchecked()
    with st.container(key="persona-heading", horizontal=True, vertical_alignment="center"):
        st.html(portrait(persona), width="content")
        with st.container(gap=None):
            st.header(plain(persona.name) or "No name", anchor=False)
            unsaved = " :orange-badge[Unsaved changes]" if draft.edited else ""
            st.caption(f"{origin(draft.entry)} · {_size(persona)}{unsaved}")


def _size(persona: Persona) -> str:
    turns = [text for example in persona.examples for text in (example.user, example.assistant)]
    sent = [text for text in (persona.system, persona.reminder, *turns) if text.strip()]
    size = f"about {sum(map(tokens.count_message, sent)):,} tokens in every request"
    lore = sum(tokens.count(entry.content) for entry in persona.lore.entries)
    return f"{size}, and up to {lore:,} of lore" if lore else size


def _actions(draft: Draft) -> None:
    entry = draft.entry
    in_a_file = not entry.saved and entry.id != NEW
    with st.container(horizontal=True, gap="xsmall"):
        save = st.button("Save as a copy" if in_a_file else "Save", type="primary")
        chat = st.button("Chat", icon=":material/chat_bubble:")
        duet = st.button("Duet", icon=":material/theater_comedy:")
        with st.popover("More", key=_more_key(entry), on_change="rerun"):
            duplicate = _more(draft)
    if save:
        _leave(draft, _saved(draft), "Saved.")
    if duplicate:
        copy = draft.persona().model_copy(update={"name": f"{draft.fields['name'][:190]} (copy)"})
        _leave(draft, state.workspace().personas.save(copy), "This is the copy.")
    if chat:
        speaker = state.speaker_of(draft.persona(), "" if entry.id == NEW else entry.id)
        state.open_chat(ChatSession.new(state.workspace(), speaker))
    if duet:
        if draft.edited or entry.id == NEW:
            raise FormatError("A duet casts saved personas. Save this one first.")
        start_duet(entry.id)


def _more(draft: Draft) -> bool:
    """The rarer actions. Returns whether Duplicate was pressed."""
    persona = draft.unchecked()
    duplicate = st.button("Duplicate", icon=":material/content_copy:", type="tertiary")
    for label, suffix, mime, write in (
        ("Download as TOML", "toml", "application/toml", persona_toml.dumps),
        ("Download as a PNG card", "png", "image/png", card_png.dumps),
    ):
        st.download_button(
            label,
            partial(write, persona),
            formats.file_name(persona.name, suffix),
            mime,
            icon=":material/download:",
            type="tertiary",
            on_click="ignore",
        )
    if draft.edited:
        undo = partial(discard, draft.entry.id)
        st.button("Discard changes", icon=":material/undo:", type="tertiary", on_click=undo)
    if draft.entry.saved:
        delete = partial(_ask_to_delete, draft.entry)
        st.button("Delete", icon=":material/delete:", type="tertiary", on_click=delete)
    return duplicate


def _more_key(entry: Entry[Persona]) -> str:
    return f"persona-more-{entry.id}"


def _ask_to_delete(entry: Entry[Persona]) -> None:
    st.session_state[_more_key(entry)] = False  # Left open, the menu would cover the question.
    _confirm_delete(entry)


def _saved(draft: Draft) -> Entry[Persona]:
    persona, entry = draft.persona(), draft.entry
    if not (persona.system.strip() or persona.examples):
        raise FormatError("Write a system prompt, or give at least one example.")
    if entry.saved and not draft.edited:
        return entry
    library = state.workspace().personas
    # It may have been given a check, or edited in another tab, since this edit began.
    for latest in library.versions(entry.id)[:1]:
        edits = {name: value for name, value in persona if value != getattr(entry.value, name)}
        persona = latest.value.model_copy(update=edits)
    return library.save(persona, None if entry.id == NEW else entry.id)


def _leave(draft: Draft, saved: Entry[Persona], news: str) -> None:
    discard(draft.entry.id)
    show(saved.id)
    st.toast(news, icon=":material/check:")
    st.rerun()


@dialogs.dialog("Delete this persona?")
def _confirm_delete(entry: Entry[Persona]) -> None:
    st.markdown(
        f"**{plain(entry.name)}** and all its versions will be deleted. "
        "Conversations with it are kept."
    )
    if casting := scenarios.casting(state.workspace().scenarios, entry.id):
        titles = ", ".join(f"“{each.name}”" for each in casting[:10])
        st.warning(plain(f"These scenarios cast it, and will need someone else: {titles}."))
    with st.container(horizontal=True, horizontal_alignment="right"):
        keep = st.button("Keep it")
        delete = st.button("Delete it", type="primary")
    if delete:
        state.workspace().personas.delete(entry.id)
        discard(entry.id)
        show(None)
    if keep or delete:
        dialogs.close()
