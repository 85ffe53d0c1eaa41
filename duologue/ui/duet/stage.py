"""A duet on the page: the playbill, the lines, and the controls beneath them."""

import html
from functools import partial

import streamlit as st

from duologue.domain import macros
from duologue.domain.message import Message
from duologue.scenes import DuetSession, progress
from duologue.ui.duet import controls, players, sidebar
from duologue.ui.transcript import actions, line
from duologue.ui.transcript.view import Transcript, forecasts
from duologue.ui.widgets import dialogs, problems

_PARTS = {
    progress.OPENING: "Opening line",
    progress.CLOSING: "Closing line",
    progress.CURVEBALL: "Curveball",
    progress.DIRECTOR: "Typed by you",
}


def draw(duet: DuetSession) -> None:
    with st.container(), problems.shown():
        duet.refresh()
        duet.fill_models()
    _playbill(duet)
    plans = forecasts(duet)
    numbers = {turn.id: number for number, turn in enumerate(duet.progress.turns, 1)}
    Transcript(duet, plans, partial(_actions, duet), partial(_badges, duet, numbers)).draw()
    with st.container():
        if not duet.running and not duet.progress.end:
            players.readiness(duet.conversation.speakers, duet.recast)
    controls.draw(duet)
    sidebar.draw(duet, plans)


def _playbill(duet: DuetSession) -> None:
    a, b = (duet.conversation.speakers[side].persona for side in ("a", "b"))
    premise = macros.expand(duet.scenario.premise, char=a.called, user=b.called)
    bill = "<i>and</i>".join(
        f'<div class="side-{side}"><span>{players.face(cast.persona)}</span>'
        f"<b>{html.escape(cast.persona.name)}</b><small>{html.escape(cast.model)}</small></div>"
        for side, cast in duet.conversation.speakers.items()
    )
    st.html(
        f'<div class="duet-playbill"><h2>{html.escape(duet.conversation.title)}</h2>'
        f'<p>{html.escape(premise[:1000])}</p><div class="duet-players">{bill}</div></div>'
    )


def _badges(duet: DuetSession, numbers: dict[str, int], message: Message) -> list[str]:
    if message.id in numbers:
        return [f"Turn {numbers[message.id]:,}"]
    if message.audience and message.label in (progress.DIRECTOR, progress.HISTORY):
        name = duet.conversation.speakers[message.audience].persona.name
        return [f"{'Whisper to' if message.label == progress.DIRECTOR else 'Memory of'} {name}"]
    if message.label == progress.DIRECTOR and message.speaker == "narrator":
        return ["Narration"]
    return [_PARTS.get(message.label, "")]


def _actions(duet: DuetSession, message: Message) -> line.Actions:
    if message.kind == "note" and message.label != progress.SUMMARY:
        return {}
    own: line.Actions = {}
    if message.label in progress.GENERATED:
        own[":material/refresh: Regenerate"] = partial(duet.regenerate, message.id)
    if message.raw:
        own[":material/content_cut: Show the raw text"] = partial(_raw_dialog, message)
    return own | actions.common(duet, message)


@dialogs.dialog("All that the model wrote", "medium")
def _raw_dialog(message: Message) -> None:
    st.code(message.raw, language=None, wrap_lines=True)
    st.caption("The other side is sent only what shows in the line.")
