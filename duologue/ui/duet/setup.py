"""Setting up a scene: who, the premise and the opening, with the rest a click away."""

import streamlit as st

from duologue.domain.conversation import Speaker
from duologue.domain.message import SpeakerId
from duologue.domain.scenario import Scenario
from duologue.request.briefing import listed
from duologue.scenes import casting
from duologue.scenes.session import SceneSession
from duologue.ui import state
from duologue.ui.duet import cast, readiness, scenario_draft, scenario_lists, scenario_shelf
from duologue.ui.duet.scenario_form import Form
from duologue.ui.widgets import forms, problems, undo
from duologue.ui.widgets.text import plain


def draw() -> None:
    with st.container(
        horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"
    ):
        st.header("Duet", anchor=False, width="content")
        with st.container(horizontal=True, width="content"):
            scenario_shelf.ways_in()
    st.caption("Pick two personas and watch them talk, or start from a scenario.")
    scenario_shelf.picker()
    with st.container():
        scenario = cast.castable()
        if scenario.description:
            st.markdown(f"*{plain(scenario.description[:400])}*")
    speakers = {
        who: each if each.temperature is not None else each.altered(temperature=state.TEMPERATURE)
        for who, each in casting.speakers(state.workspace(), scenario).items()
    }
    names = {who: each.persona.name for who, each in speakers.items()}
    form = Form(scenario, names, scenario_draft.editor(), scenario_draft.key())
    cast.draw(form, speakers)
    form.premise()
    form.opening()
    _depth(form)
    with st.container():
        ready = readiness.draw(speakers, cast.alter)
    if scenario.title == scenario_draft.UNTITLED:
        scenario = scenario.altered(title=listed([*names.values()])[:200])
    with st.bottom:
        problems.show_reported()
        with st.container(horizontal=True, gap="xsmall", wrap=False):
            if st.button(
                "Start",
                forms.once("start"),
                icon=":material/play_arrow:",
                type="primary",
                width="stretch",
                disabled=not ready,
            ):
                _start(scenario, speakers)
            scenario_shelf.ways_out(scenario)


def _depth(form: Form) -> None:
    label = f"{form.scenario.turns:,} turns · Secrets, curveballs and ending"
    with st.expander(label, icon=":material/tune:", key="depth"):
        length, story, curveballs, ending, memories, lore = st.tabs(
            ["Length", "Secrets", "Curveballs", "Ending", "Memories", "Lore"]
        )
        with length:
            form.length()
            form.title(scenario_draft.UNTITLED)
        with story:
            form.secrets()
            form.reputations()
        with curveballs:
            scenario_lists.curveballs(form)
        with ending:
            form.ending()
        with memories:
            scenario_lists.memories(form)
        with lore:
            scenario_lists.lore(form)


def _start(scenario: Scenario, speakers: dict[SpeakerId, Speaker]) -> None:
    """Run it with exactly the models and temperatures that are on the screen."""
    for who, each in speakers.items():
        if each.model:
            scenario = scenario.recast(who, model=each.model, temperature=each.temperature)
    duet = SceneSession.new(state.workspace(), scenario)
    duet.play()
    undo.forget()
    state.hold(SceneSession, duet)
    st.rerun()
