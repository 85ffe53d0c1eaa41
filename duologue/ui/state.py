"""What one browser tab has open."""

from typing import NoReturn, TypeVar

import streamlit as st

from duologue.domain.conversation import Speaker
from duologue.domain.persona import Persona
from duologue.engine.chat import ChatSession, cast
from duologue.engine.session import Session
from duologue.library.workspace import Workspace
from duologue.ui.compat import navigation

S = TypeVar("S", bound=Session)

PAGES = {"chat": "pages/chat.py", "duet": "pages/duet.py"}

#: In the browser a temperature is always shown, so one is always sent.
TEMPERATURE = 0.7


def workspace() -> Workspace:
    """The workspace of whoever is at this tab."""
    found: Workspace = st.session_state["workspace"]
    return found


def current(kind: type[S]) -> S | None:
    """The chat or duet that the address names, or else the one that this tab had open.

    A page change clears the address, so the id is written back on every run.
    """
    held: S | None = st.session_state.get(kind.__name__)
    # Just after a move, a rerun that was already on its way still brings the old address.
    wanted = None if st.session_state.get("moving") else st.query_params.get("c")
    if wanted and not (held and held.conversation.id == wanted):
        held = kind.open(workspace(), wanted)
    # An address with no id is where an empty page was, if Back or Forward has led to it.
    emptied = not wanted and navigation.by_back_or_forward()
    if held and (held.deleted or (emptied and held.saver.stored)):
        held = None
    hold(kind, held)
    return held


def hold(kind: type[S], session: S | None) -> None:
    """Make this the tab's open chat or duet."""
    if st.session_state.get(kind.__name__) is not session:
        st.session_state.update({kind.__name__: session, "moving": True})
    if session and (session.saver.stored or session.running):
        st.session_state["last-open"] = st.session_state["shown"] = session.conversation.id
        title_tab(session.conversation.title)
        if st.query_params.get("c") != session.conversation.id:
            st.query_params["c"] = session.conversation.id
    else:
        st.query_params.pop("c", None)


def title_tab(title: str) -> None:
    """Name the browser's tab after what this run shows."""
    if title.strip():
        st.session_state["tab-title"] = title[:100]


def tab_title() -> str:
    return str(st.session_state["tab-title"])


def shown_id() -> str:
    """The id of the stored conversation that this run shows, if any."""
    return str(st.session_state["shown"])


def last_open() -> str:
    """The id of the stored conversation that this tab showed last, if any."""
    return str(st.session_state.get("last-open", ""))


def speaker_for(persona_id: str, after: Speaker | None = None) -> Speaker:
    """A library persona, ready to speak."""
    return speaker_of(workspace().personas.get(persona_id), persona_id, after)


def speaker_of(persona: Persona, persona_id: str, after: Speaker | None = None) -> Speaker:
    """What the persona leaves open stays as the user had it on the speaker that it comes `after`.

    A temperature or limit that was only that speaker's persona's own gives way to the user's.
    """
    speaker = cast(workspace(), persona, persona_id)
    kept: dict[str, object] = {"temperature": TEMPERATURE}
    if after:
        kept = st.session_state.setdefault("own-settings", kept)
        kept["model"] = after.model
        for name in ("temperature", "max_tokens"):
            if getattr(after, name) != getattr(after.persona, name):
                kept[name] = getattr(after, name)
    return speaker.altered(**{name: kept[name] for name in kept if getattr(persona, name) is None})


def open_conversation(conversation_id: str, kind: str) -> NoReturn:
    st.session_state.pop("moving", None)
    st.switch_page(PAGES[kind], query_params={"c": conversation_id})


def open_chat(session: ChatSession) -> NoReturn:
    st.session_state[ChatSession.__name__] = session
    st.switch_page(PAGES["chat"])


def new_chat() -> NoReturn:
    """An empty chat with whoever this tab last chatted with."""
    last: ChatSession | None = st.session_state.get(ChatSession.__name__)
    open_chat(ChatSession.new(workspace(), last.speaker if last else speaker_for("assistant")))


def start_chat(persona_id: str) -> NoReturn:
    last: ChatSession | None = st.session_state.get(ChatSession.__name__)
    speaker = speaker_for(persona_id, last.speaker if last else None)
    open_chat(ChatSession.new(workspace(), speaker))


def page_begun(title: str) -> None:
    st.session_state.update({"tab-title": title, "shown": ""})


def page_sent() -> None:
    """Call at the end of a run. One that is cut short may never give the browser its address."""
    st.session_state.pop("moving", None)
