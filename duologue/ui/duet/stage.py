"""A duet on the page: the playbill, the lines, and the controls beneath them."""

import html
from functools import partial

import streamlit as st

from duologue.domain.message import Message
from duologue.scenes import progress
from duologue.scenes.session import SceneSession
from duologue.ui.duet import controls, players, sidebar
from duologue.ui.transcript import actions, line
from duologue.ui.transcript.view import Transcript, forecasts
from duologue.ui.widgets import dialogs, problems

_PARTS = {
    "opening": "Opening line",
    "closing": "Closing line",
    "curveball": "Curveball",
    "director": "Typed by you",
}


def draw(duet: SceneSession) -> None:
    with st.container(), problems.shown():
        duet.refresh()
        duet.fill_in()
    _playbill(duet)
    plans = forecasts(duet)
    numbers = {turn.id: number for number, turn in enumerate(progress.turns(duet.conversation), 1)}
    Transcript(duet, plans, partial(_actions, duet), partial(_badges, duet, numbers)).draw()
    with st.container():
        if not duet.running and not duet.progress.end:
            players.readiness(duet.conversation.speakers, duet.recast)
    controls.draw(duet)
    sidebar.draw(duet, plans)


def _playbill(duet: SceneSession) -> None:
    premise = duet.conversation.expand(duet.scenario.premise, next(iter(duet.scenario.roles)))
    bill = "<i>and</i>".join(
        f'<div class="side-{side}"><span>{players.face(cast.persona)}</span>'
        f"<b>{html.escape(cast.persona.name)}</b><small>{html.escape(cast.model)}</small></div>"
        for side, cast in duet.conversation.speakers.items()
    )
    st.html(
        f'<div class="duet-playbill"><h2>{html.escape(duet.conversation.title)}</h2>'
        f'<p>{html.escape(premise[:1000])}</p><div class="duet-players">{bill}</div></div>'
    )


def _badges(duet: SceneSession, numbers: dict[str, int], message: Message) -> list[str]:
    if message.id in numbers:
        return [f"Turn {numbers[message.id]:,}"]
    if message.private:
        name = " and ".join(
            duet.conversation.speakers[k].persona.name for k in message.audience or ()
        )
        return [f"{'Whisper to' if message.label == 'director' else 'Memory of'} {name}"]
    if message.label == "director" and message.speaker == "narrator":
        return ["Narration"]
    return [_PARTS.get(message.label, "")]


def _actions(duet: SceneSession, message: Message) -> line.Actions:
    if message.kind == "note" and message.label != "summary":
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
