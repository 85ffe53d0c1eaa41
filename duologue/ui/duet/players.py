"""The two players: their faces, and whether their models are ready."""

import html
from collections.abc import Callable, Mapping

import streamlit as st

from duologue.domain.conversation import Speaker
from duologue.domain.message import SpeakerId
from duologue.domain.persona import Persona
from duologue.ui import state
from duologue.ui.widgets import models, problems
from duologue.ui.widgets.avatar import avatar
from duologue.ui.widgets.text import plain

_MOST_OFFERED = 6


def face(persona: Persona) -> str:
    """A persona's emoji or picture, as HTML."""
    shown = html.escape(avatar(persona))
    return f'<img src="{shown}" alt="">' if shown.startswith("data:") else shown


def readiness(speakers: Mapping[SpeakerId, Speaker], change: Callable[..., None]) -> bool:
    """Draw what either model still needs, with the installed ones to use in its place."""
    ready = True
    for at, model in enumerate(dict.fromkeys(cast.model for cast in speakers.values())):
        if not models.readiness(model, f"duet-ready-{at}"):
            ready = False
            sides = [side for side, cast in speakers.items() if cast.model == model]
            _offer_others(model, sides, change)
    return ready


def _offer_others(model: str, sides: list[SpeakerId], change: Callable[..., None]) -> None:
    workspace = state.workspace()
    listed = workspace.models.listing().models
    others = [name for name in listed if name.startswith("ollama:") and name != model]

    @problems.reported
    def use(other: str) -> None:
        workspace.choose_model(other)
        for side in sides:
            change(side, model=other)

    with st.container(horizontal=True, gap="xsmall"):
        for other in others[:_MOST_OFFERED]:
            key = f"instead-{sides[0]}-{other}"
            st.button(f"Use {plain(other)}", key, on_click=use, args=(other,))
