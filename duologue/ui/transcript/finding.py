"""Opening a conversation at what a search found, and stepping through its other matches."""

from dataclasses import dataclass, replace

import streamlit as st

from duologue.domain.conversation import Conversation
from duologue.engine.session import Session
from duologue.server.view import Search
from duologue.store import terms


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
        matches = matching(conversation, query, message_id)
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


def matching(conversation: Conversation, query: str, found: str) -> tuple[str, ...]:
    """The messages with all of a query's words, on every branch, and the one that was found."""
    if found not in conversation.messages:
        return ()
    starts = [start for word in terms.of_query(query) for start in word]

    def matches(text: str) -> bool:
        folded = text.lower() if text.isascii() else terms.fold(text)
        if not (starts and all(start in folded for start in starts)):
            return False
        words = terms.of_text(text)
        return all(any(word.startswith(start) for word in words) for start in starts)

    messages = list(conversation.messages.values())
    return tuple(m.id for m in messages if m.id == found or (m.on_branch and matches(m.text)))


def _visit() -> Visit:
    visit: Visit = st.session_state.get("visit", Visit())
    return visit


def _go(session: Session, search: Search | None) -> None:
    conversation = session.conversation
    visit = st.session_state["visit"] = Visit(_visit().number + 1, conversation.id, search)
    message = conversation.messages.get(visit.target)
    if message and message.on_branch and not any(m is message for m in conversation.branch()):
        session.show(message.id)
