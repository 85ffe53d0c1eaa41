"""The chat page's sidebar."""

from functools import partial

import streamlit as st

from duologue import formats
from duologue.domain.conversation import ASSISTANT, Speaker
from duologue.domain.persona import Persona
from duologue.engine.chat import ChatSession
from duologue.errors import FormatError
from duologue.formats.chats import markdown, native, openai
from duologue.library.shelf import Entry
from duologue.ui import state
from duologue.ui.widgets import dialogs, forms, labels, problems, speaker, tabs, undo
from duologue.ui.widgets.text import plain

_DOWNLOADS = {
    "JSON": (native.dumps, ".json", "application/json"),
    "Markdown": (markdown.dumps, ".md", "text/markdown"),
    "Fine-tuning JSONL": (openai.dumps, ".jsonl", "application/jsonl"),
}


def draw(chat: ChatSession) -> None:
    with st.sidebar.container(horizontal=True, gap="xsmall", wrap=False):
        st.button(
            "New chat",
            "new",
            icon=":material/add:",
            width="stretch",
            on_click=problems.reported(partial(_start, chat.speaker)),
        )
        _downloads(chat)
    with tabs.tabs(chat):
        entries = {entry.id: entry for entry in state.workspace().personas.all()}
        _persona_picker(chat, entries)
        change, latest = partial(_change, chat), partial(chat.latest, ASSISTANT)
        speaker.controls(chat.speaker, chat.conversation.id, change, latest)
        _buttons(chat, entries.get(chat.speaker.persona_id))


def _start(with_speaker: Speaker) -> None:
    state.hold(ChatSession, ChatSession.new(state.workspace(), with_speaker))


def _change(chat: ChatSession, **changes: object) -> None:
    chat.recast(ASSISTANT, **changes)
    if "persona" in changes:  # A prompt is writing, so it is kept even before the first message.
        chat.save()


def _persona_picker(chat: ChatSession, entries: dict[str, Entry[Persona]]) -> None:
    now = chat.speaker
    # The chat's own persona may have come from an import, or have left the library since.
    own = Entry.of(now.persona_id, now.persona)
    named = labels.personas([*entries.values(), *[own] * (own.id not in entries)])
    key = state.bind(f"persona-{chat.conversation.id}", now.persona_id)

    @problems.reported
    def pick() -> None:
        if st.session_state[key] != now.persona_id:
            _start(state.speaker_for(st.session_state[key], chat.speaker))
            if _has_own_prompt(chat, entries):
                news = f"Your prompt for {now.persona.name} is kept in its chat."
                undo.offer(news, partial(state.hold, ChatSession, chat))

    st.selectbox(
        "Persona",
        list(named),
        list(named).index(now.persona_id),
        format_func=named.__getitem__,
        key=key,
        on_change=pick,
        help="Another persona starts a new chat. This one stays in History.",
    )


def _has_own_prompt(chat: ChatSession, entries: dict[str, Entry[Persona]]) -> bool:
    entry = entries.get(chat.speaker.persona_id)
    return not entry or entry.value.system != chat.speaker.persona.system


def _buttons(chat: ChatSession, entry: Entry[Persona] | None) -> None:
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        st.button(
            "Save persona",
            icon=":material/bookmark_add:",
            type="tertiary",
            on_click=_save_dialog,
            args=(chat, entry),
        )
        st.button(
            "Reset chat",
            forms.once("reset"),
            icon=":material/restart_alt:",
            type="tertiary",
            help="Go back to the opening, with the prompt and its examples. "
            "What was said stays as an earlier version.",
            on_click=problems.reported(chat.reset),
        )


def _downloads(chat: ChatSession) -> None:
    with st.popover(
        "Download", icon=":material/download:", disabled=not chat.conversation.messages
    ):
        for label, (write, suffix, mime) in _DOWNLOADS.items():
            st.download_button(
                label,
                partial(lambda write: write(chat.conversation.snapshot()), write),
                formats.file_name(chat.conversation.title, suffix),
                mime,
                on_click="ignore",
                type="tertiary",
            )


@dialogs.dialog("Save persona")
def _save_dialog(chat: ChatSession, entry: Entry[Persona] | None) -> None:
    now = chat.speaker
    own = entry if entry and entry.saved else None
    with st.form("save-persona", border=False):
        name = st.text_input("Name", now.persona.name, max_chars=200).strip()
        st.caption(
            "Its prompt, examples, temperature and reply limit go in your library. "
            + (f"Keep the name for a new version of {plain(own.name)}." if own else "")
        )
        if not st.form_submit_button("Save", type="primary"):
            return
    if not name:
        raise FormatError("A persona needs a name.")
    same = own if own and own.name == name else None
    # Checks and other parts may have been changed in the library since this chat began.
    persona = (same.value if same else now.persona).model_copy(
        update={
            "name": name,
            "system": now.persona.system,
            "temperature": now.temperature,
            "max_tokens": now.max_tokens,
        }
    )
    saved = state.workspace().personas.save(persona, same.id if same else None)
    chat.recast(ASSISTANT, persona=saved.value, persona_id=saved.id)
    st.toast(f"Saved {plain(name)}.", icon=":material/check:")
    dialogs.close()
