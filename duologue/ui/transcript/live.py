"""The end of a transcript, painted while a reply is being written.

The reply belongs to the process; this only watches it. A timer reruns a fragment, which paints for
a short burst and then lets the page answer other clicks. An idle page has no timer.
"""

import threading
import time
from collections.abc import Callable

import streamlit as st

from duologue import jobs
from duologue.domain.message import Message
from duologue.engine.events import Delta, Event
from duologue.engine.session import Session
from duologue.ui.transcript import line
from duologue.ui.widgets import dialogs, tabs
from duologue.ui.widgets.text import blocks, plain

_KEY = "transcript-end"
_TIMER = 0.2
#: Each burst makes the browser redraw the whole page, so they are long, unless a dialog or the
#: history is open: those are fragments too, and have to wait for the burst to end.
_BURST, _SHORT_BURST = 4.0, 0.4
_FRAME = 0.07
_CROWD = 6  # With more replies running than this, each is painted less often.
_MOMENT = 0.06
_MOST = 10  # Messages. They pile up here only while a duet plays on behind a dialog.


def draw(session: Session, after: int, text_of: Callable[[Message], str]) -> None:
    """Draw the visible messages from place `after` on, and rerun the page when the reply ends."""
    page_drawn = False
    was_running = session.running
    st.session_state["drawn"] = after, session.conversation.branch()[after - 1] if after else None

    @st.fragment(key=_KEY)
    def end() -> None:
        writing = session.live
        if page_drawn and writing:
            _await_first_words(session, writing)

        @st.fragment(run_every=_TIMER)
        def burst() -> None:
            painter = _draw_messages(session, after, writing, text_of)
            if not page_drawn:  # The rest of the page is waiting for this to return.
                return
            until = time.monotonic() + (
                _SHORT_BURST if dialogs.is_open() or tabs.on_history() else _BURST
            )
            while session.running and session.live is writing:
                painted = bool(painter and painter.paint())
                _await_event(session, _FRAME * max(jobs.running() / _CROWD, 1), deltas=not painted)
                if time.monotonic() > until:
                    return
                _let_streamlit_interrupt()
            if painter:
                painter.paint()
            if dialogs.is_open():  # A rerun would take it off the page, under the user's fingers.
                return
            # A rerun throws away what has not yet left for the browser. It is also a lot of work,
            # so in a crowd it lets other people's last words go first.
            time.sleep(min(0.03 * max(jobs.running(), 1), 1))
            st.rerun()

        if was_running or page_drawn or after < len(session.conversation.branch()):
            burst()
        else:
            st.space(1)  # Takes the place of the last reply's live copy, before the run has ended.

    end()
    page_drawn = True


def redraw(session: Session) -> None:
    """From a callback that has started a reply: rerun only the end of the transcript.

    If the page above it is out of date, as when another tab has written, all of it is rerun.
    """
    after, last = st.session_state.get("drawn", (0, None))
    branch = session.conversation.branch()
    if 0 < after <= len(branch) <= after + 2 and branch[after - 1] is last:
        st.rerun(_KEY)


class _Painter:
    """Holds the place of the reply being written, and sends only the blocks that changed."""

    def __init__(self, session: Session, message: Message, text_of: Callable[[Message], str]):
        self._session, self._message, self._text_of = session, message, text_of
        self._status = st.empty()
        self._area = st.container()
        self._slots = [self._area.empty()]
        self._painted: list[str] = []
        self._seen: object = None
        self.paint()

    def paint(self) -> bool:
        """Returns whether there was any new text."""
        text, thought = self._text_of(self._message).strip(), self._message.reasoning.strip()
        seen = (text, thought, self._session.waiting)
        if seen == self._seen:
            return False
        if thought or not text or not self._painted:
            self._paint_status(text, thought)
        self._seen = seen
        wanted = blocks(text) if text else []
        for at, block in enumerate(wanted):
            if at == len(self._slots):
                self._slots.append(self._area.empty())
            if self._painted[at : at + 1] != [block]:
                self._slots[at].markdown(block, anchors=False)
        for slot in self._slots[len(wanted) : len(self._painted)]:
            slot.empty()
        self._painted = wanted
        return bool(text or thought)

    def _paint_status(self, text: str, thought: str) -> None:
        if text and not thought:
            self._status.empty()
        elif text:
            self._status.caption("Finished thinking")
        elif thought:
            with self._status.container(gap="xsmall"):
                st.caption(":shimmer[Thinking…]")
                st.text(thought if len(thought) < 400 else "…" + thought[-400:])
        elif reason := self._session.waiting:
            self._status.caption(f":shimmer[{plain(reason)}]")
        else:
            self._status.caption(":shimmer[Waiting for the model…]")


def _await_first_words(session: Session, message: Message) -> None:
    """A quick model's first words go with the question, which saves the browser a redraw."""
    until = time.monotonic() + _MOMENT
    while not message.text and (left := until - time.monotonic()) > 0:
        _await_event(session, min(left, 0.005), deltas=True)


def _await_event(session: Session, seconds: float, *, deltas: bool) -> None:
    arrived = threading.Event()

    def notice(event: Event) -> None:
        if deltas or not isinstance(event, Delta):
            arrived.set()

    with session.subscribed(notice):
        arrived.clear()
        arrived.wait(seconds)


def _draw_messages(
    session: Session, after: int, writing: Message | None, text_of: Callable[[Message], str]
) -> _Painter | None:
    painter = None
    with st.container(key="live", gap="xsmall"):
        for message in session.conversation.branch()[after:][-_MOST:]:
            with line.frame(session.conversation, message):
                if message is writing:
                    painter = _Painter(session, message, text_of)
                else:
                    line.body(message)
                    st.container(key=f"under-{message.id}").empty()  # Room for its counts.
    return painter


def _let_streamlit_interrupt() -> None:
    """A click can only break into a script that is calling Streamlit."""
    st.session_state.get("page")
