"""A conversation on the page: its latest messages, with earlier ones a click away."""

import html
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import streamlit as st

from duologue.domain.message import Message, SpeakerId
from duologue.engine.session import Session
from duologue.errors import LimitError
from duologue.request import build
from duologue.request.briefing import briefed
from duologue.request.fit import Plan
from duologue.ui.transcript import line, live, paging


@dataclass(frozen=True)
class Transcript:
    session: Session
    plans: Mapping[SpeakerId, Plan]  # From `forecasts`.
    actions: Callable[[Message], line.Actions]
    badges: Callable[[Message], list[str]] = lambda message: []
    extra: Callable[[Message], None] = lambda message: None  # Draws more inside a bubble.
    live_text: Callable[[Message], str] = lambda message: message.text

    def draw(self) -> None:
        session, conversation = self.session, self.session.conversation
        branch = conversation.branch()
        drawn = paging.of(conversation.id, branch)
        start = drawn.start(branch)
        shown = branch[start:]
        writing = session.live
        settled = shown[: next((at for at, m in enumerate(shown) if m is writing), len(shown))]
        unseen, edits = self._unseen(shown), self._prompt_edits(settled)

        with st.container(key=f"transcript-{conversation.id}-{paging.seeks()}", gap="xsmall"):
            with st.container(key="earlier", horizontal_alignment="center"):
                if start:
                    st.button(
                        f"Show earlier messages ({start:,})",
                        icon=":material/expand_less:",
                        type="tertiary",
                        key="show-earlier",
                        on_click=paging.earlier,
                        args=(conversation.id, branch),
                    )
            with st.container(gap="xsmall"):
                for message in settled:
                    if message.id == drawn.match:
                        with st.container(key="match"):
                            rule("Found by your search")
                    with line.frame(conversation, message):
                        line.body(message)
                        self.extra(message)
                        badges = self.badges(message) + unseen.get(message.id, [])
                        line.under(session, message, badges, self.actions(message))
                    if message.id in edits:
                        rule(edits[message.id])
            live.draw(session, start + len(settled), self.live_text)
            with st.container(key="hidden"):  # For the page's scripts to press.
                st.button("Catch up", "catch-up")
                if paging.extended(conversation.id):
                    st.button("Latest", "latest", on_click=paging.latest, args=(conversation.id,))

    def _name(self, side: SpeakerId) -> str:
        return self.session.conversation.speakers[side].persona.name

    def _unseen(self, shown: list[Message]) -> dict[str, list[str]]:
        """A badge for each message that has fallen out of a speaker's window."""
        found: dict[str, list[str]] = {}
        ids = [*(message.id for message in shown), build.NEXT]
        for side, plan in self.plans.items():
            if plan.recipe.first not in ids:
                continue
            who = self._name(side) if self.session.conversation.kind == "duet" else "the model"
            summary = self.session.conversation.messages.get(plan.recipe.summary or "")
            fate = "To be summarised for" if plan.needs_summary else "No longer seen by"
            for message in reversed(shown[: ids.index(plan.recipe.first)]):
                if summary and summary.parent == message.id:
                    fate = "Summarised for"
                if message.remember and not message.pinned and build.hear(message, side):
                    found.setdefault(message.id, []).append(f"{fate} {who}")
        return found

    def _prompt_edits(self, shown: list[Message]) -> dict[str, str]:
        """A mark after each reply that was the last to be made with its prompt."""
        found = {}
        for side in self.session.conversation.speakers:
            later = briefed(self.session.conversation, side).fingerprint()
            for message in reversed(shown):
                recipe = message.receipt.recipe if message.receipt else None
                if recipe and message.speaker == side:
                    if recipe.prompt != later:
                        found[message.id] = f"System prompt edited for {self._name(side)}"
                    later = recipe.prompt
        return found


def forecasts(session: Session) -> dict[SpeakerId, Plan]:
    """What each side would be sent now. A side for which nothing fits is left out."""
    plans = {}
    for side in session.conversation.speakers:
        try:
            plans[side] = session.forecast(side)
        except LimitError:
            continue
    return plans


def rule(words: str) -> None:
    """A line across the transcript, with a few words in it."""
    st.html(f'<div class="duologue-rule" role="note">{html.escape(words)}</div>')
