"""How far back a tab draws each transcript.

The browser redraws every message on every run, so few are drawn until the reader asks for more.
"""

from dataclasses import dataclass, replace

import streamlit as st

from duologue.domain.message import Message

_LATEST, _EARLIER = 10, 20
#: The first line drawn stays, unless more than this many are added, by a duet or by a search.
_MOST_ADDED = 100


@dataclass(frozen=True)
class Reach:
    """At least `count` messages, from place `first` in the branch."""

    first: int
    count: int = _LATEST
    match: str = ""  # The id of the message that a search led to.

    def start(self, branch: list[Message]) -> int:
        latest = len(branch) - self.count
        return max(min(self.first, latest), latest - _MOST_ADDED, 0)


def of(conversation_id: str, branch: list[Message]) -> Reach:
    sought = st.session_state.get("sought", {}).pop(conversation_id, "")
    if sought:
        _go_to(conversation_id, branch, sought)
    reach: Reach = st.session_state.get(_key(conversation_id)) or Reach(len(branch))
    return reach


def extended(conversation_id: str) -> bool:
    return _key(conversation_id) in st.session_state


def earlier(conversation_id: str, branch: list[Message]) -> None:
    reach = of(conversation_id, branch)
    first = max(reach.start(branch) - _EARLIER, 0)
    st.session_state[_key(conversation_id)] = replace(reach, first=first, count=len(branch) - first)


def latest(conversation_id: str) -> None:
    """Let go of the earlier messages that were loaded, as the reader has returned to the end."""
    st.session_state.pop(_key(conversation_id), None)


def seek(conversation_id: str, message_id: str) -> None:
    """Have a conversation next open at this message or, with none, at its end."""
    latest(conversation_id)
    st.session_state.update(sought={conversation_id: message_id}, seeks=seeks() + 1)


def seeks() -> int:
    """Part of a transcript's key, so that the page scrolls even if that one was open already."""
    return int(st.session_state.get("seeks", 0))


def _go_to(conversation_id: str, branch: list[Message], message_id: str) -> None:
    at = next((at for at, message in enumerate(branch) if message.id == message_id), None)
    if at is None:
        st.toast("The match is in another version. The arrows under a message lead to those.")
    elif (back := len(branch) - at) > _MOST_ADDED:
        st.toast(f"The match is {back:,} messages back. Scroll up, or download it all to search.")
    else:
        st.session_state[_key(conversation_id)] = Reach(at - 1, match=message_id)


def _key(conversation_id: str) -> str:
    return f"reach-{conversation_id}"
