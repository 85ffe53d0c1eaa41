"""Opening a conversation at what a search found, and stepping through its other matches."""

from dataclasses import dataclass, replace

import streamlit as st

from duologue.engine.session import Session
from duologue.server.view import Search


@dataclass(frozen=True)
class Visit:
    """Where a tab was last sent in a conversation."""

    number: int = 0
    conversation_id: str = ""
    search: Search | None = None

    @property
    def target(self) -> str:
        return self.search.matches[self.search.at] if self.search else ""


def seek(conversation_id: str, message_id: str, query: str = "") -> None:
    """Have a conversation next open at this message or, with none, at its end."""
    st.session_state["sought"] = conversation_id, message_id, query


def visit_to(session: Session) -> Visit:
    conversation = session.conversation
    sought_in, message_id, query = st.session_state.get("sought", ("", "", ""))
    if sought_in == conversation.id:
        del st.session_state["sought"]
        matches = _matches(session, query, message_id)
        _go(session, Search(query, matches, matches.index(message_id)) if matches else None)
    elif _visit().conversation_id != conversation.id:
        _go(session, None)
    return _visit()


def step(session: Session, way: str) -> None:
    if way == "close":
        st.session_state["visit"] = replace(_visit(), search=None)
    elif search := _visit().search:
        at = (search.at + (1 if way == "next" else -1)) % len(search.matches)
        _go(session, replace(search, at=at))


def _matches(session: Session, query: str, found: str) -> tuple[str, ...]:
    """The messages with all of a query's words, on every branch, and the one that was found."""
    conversation = session.conversation
    if found not in conversation.messages:
        return ()
    ids = {found, *session.workspace.store.conversations.matches(conversation.id, query)}
    return tuple(key for key in list(conversation.messages) if key in ids)


def _visit() -> Visit:
    visit: Visit = st.session_state.get("visit", Visit())
    return visit


def _go(session: Session, search: Search | None) -> None:
    conversation = session.conversation
    visit = st.session_state["visit"] = Visit(_visit().number + 1, conversation.id, search)
    message = conversation.messages.get(visit.target)
    if message and message.on_branch and not any(m is message for m in conversation.branch()):
        session.show(message.id)
