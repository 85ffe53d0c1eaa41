"""A conversation on a page. The page says what to show, and `server.feed` sends it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import streamlit as st
from streamlit.components.v2.types import ComponentRenderer

from duologue.domain.conversation import Conversation
from duologue.domain.message import Message, SpeakerId
from duologue.engine.session import Session
from duologue.library.workspace import Workspace
from duologue.request.fit import Plan
from duologue.server.feed import Feed
from duologue.server.view import Action, TranscriptView
from duologue.ui import state, visitor
from duologue.ui.transcript import actions as standard
from duologue.ui.transcript import finding
from duologue.ui.transcript.marks import Marks
from duologue.ui.widgets import problems

_FILES = Path(__file__).with_name("browser")
_SCRIPTS = ("patch.js", "scrolling.js", "feed.js", "controls.js", "transcript.js")


@dataclass(frozen=True)
class Transcript:
    """`actions`, `badges` and `shows` are called on other threads, so they may not use Streamlit.

    The page is rerun whenever a message begins or ends, so it needs no timer.
    """

    source: Session | Conversation  # A bare conversation is read-only, and opens at its start.
    plans: Mapping[SpeakerId, Plan] = field(default_factory=dict)  # From `marks.forecasts`.
    actions: Callable[[Message], Iterable[Action]] = lambda message: ()  # Besides the usual ones.
    badges: Callable[[Message], Sequence[str]] = lambda message: ()
    shows: Callable[[Message], bool] = lambda message: True
    at: str = ""  # The id of a message to open at.
    height: int | None = None  # In pixels, for one that scrolls by itself and not with the page.
    key: str = "transcript"
    other: "Callable[[str], Transcript] | None" = None  # The page's own for another id.

    def draw(self) -> None:
        view, name = self._view(), f"feed-{self.key}"
        feed: Feed | None = st.session_state.get(name)
        if feed and feed.admitted():
            feed.show(view)
        else:
            feed = st.session_state[name] = Feed(view, visitor.admission())
        _component()(
            key=self.key,
            data={"ticket": feed.ticket, "height": self.height, "previews": bool(self.other)},
            on_action_change=problems.reported(partial(_act, self.key, feed)),
            on_stale_change=lambda: None,
        )

    def _view(self) -> TranscriptView:
        source = self.source
        workspace = source.workspace if isinstance(source, Session) else state.workspace()
        visit = finding.visit_to(source) if isinstance(source, Session) else finding.Visit()
        return self._view_of(workspace, visit)

    def _view_of(self, workspace: Workspace, visit: finding.Visit) -> TranscriptView:
        source, other = self.source, self.other
        conversation = source.conversation if isinstance(source, Session) else source
        marks, counts = Marks(conversation, self.plans), standard.counts_shown(workspace)
        return TranscriptView(
            workspace,
            source,
            actions=lambda m: [*self.actions(m), *standard.usual(workspace, source, m, counts)],
            badges=lambda message: [*self.badges(message), *marks.unseen(message)],
            divider=marks.prompt_edit,
            shows=self.shows,
            counts=counts,
            target=visit.target or self.at,
            visit=visit.number,
            search=visit.search,
            preview=(lambda id: other(id)._view_of(workspace, finding.Visit())) if other else None,
        )


@cache
def _component() -> ComponentRenderer:
    return st.components.v2.component(
        "transcript",
        html=(_FILES / "transcript.html").read_text("utf-8"),
        css=(_FILES / "transcript.css").read_text("utf-8"),
        js="\n".join((_FILES / name).read_text("utf-8") for name in _SCRIPTS),
        isolate_styles=False,
    )


def _act(key: str, feed: Feed) -> None:
    """Carry out a click. One for something that is no longer on offer does nothing."""
    view, session = feed.view, feed.view.session
    match st.session_state[key].get("action"):
        case ["run", str(message_id), str(label)]:
            offered = view.actions(view.conversation.get(message_id))
            if action := next((each for each in offered if each.label == label), None):
                action.run()
        case ["save", str(message_id), str(text)] if session:
            session.edit(message_id, text)
        case ["show", _, str(version_id)] if session:
            session.show(version_id)
        case ["approve", _, str(call_id)] if session:
            session.approve(call_id)
        case ["refuse", _, str(call_id)] if session:
            session.refuse(call_id)
        case ["stop", _, _] if session:
            session.stop()
        case ["find", _, "next" | "previous" | "close" as step] if session:
            finding.step(session, step)
