"""Setting up a duet: two personas, an opening line and a length, with the rest a click away."""

from functools import partial

import streamlit as st

from duologue.domain.conversation import Speaker
from duologue.domain.message import SpeakerId
from duologue.domain.persona import Persona
from duologue.domain.scenario import Scenario
from duologue.errors import NotFoundError
from duologue.library.scenarios import persona_of
from duologue.library.shelf import Entry
from duologue.scenes import casting
from duologue.scenes.session import SceneSession
from duologue.ui import state
from duologue.ui.duet import players, scenario_draft, scenario_shelf
from duologue.ui.duet.scenario_form import Form
from duologue.ui.widgets import history, labels, problems, speaker
from duologue.ui.widgets.avatar import emoji
from duologue.ui.widgets.text import plain

_WRITTEN = ""  # In place of an id, for a persona that the scenario holds.


def draw() -> None:
    with st.container(
        horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"
    ):
        st.header("Duet", anchor=False, width="content")
        with st.container(horizontal=True, width="content"):
            scenario_shelf.ways_in()
    st.caption("Pick two personas and watch them talk, or start from a scenario.")
    scenario_shelf.picker()

    entries = {entry.id: entry for entry in state.workspace().personas.all()}
    with st.container():
        scenario = _castable()
        if about := scenario.description or scenario.premise:
            st.markdown(f"*{plain(about[:400])}*")
    speakers = {
        side: cast if cast.temperature is not None else cast.altered(temperature=state.TEMPERATURE)
        for side, cast in casting.speakers(state.workspace(), scenario).items()
    }
    names = {side: cast.persona.name for side, cast in speakers.items()}

    with st.container():
        ready = players.readiness(speakers, scenario_draft.refill)
    form = Form(scenario, names, scenario_draft.editor(), scenario_draft.key())
    for side, column in zip(scenario.roles, st.columns(2), strict=True):
        with column.container(key=f"player-{side}", gap="xsmall"):
            _persona_picker(side, speakers[side], entries)
            change = partial(form.change, side)
            speaker.controls(speakers[side], scenario_draft.key(side), change, prompt_height=120)
    form.opening()
    _depth(form)

    if scenario.title == scenario_draft.UNTITLED:
        scenario = scenario.altered(title=" and ".join(name[:90] for name in names.values()))
    with st.bottom:
        problems.show_reported()
        with st.container(horizontal=True, gap="xsmall", wrap=False):
            if st.button(
                "Start",
                icon=":material/play_arrow:",
                type="primary",
                width="stretch",
                disabled=not ready,
            ):
                _start(scenario, speakers)
            scenario_shelf.ways_out(scenario)
    with st.sidebar, problems.shown():
        history.history_list(None)


def _castable() -> Scenario:
    """The draft, with a stand-in for any persona that has left the library."""
    for side in scenario_draft.current().scenario.roles:
        try:
            persona_of(state.workspace().personas, scenario_draft.current().scenario.roles[side])
        except NotFoundError as error:
            st.warning(plain(f"{error} The assistant stands in for now."))
            scenario_draft.refill(side, persona="assistant")
    return scenario_draft.current().scenario


def _persona_picker(side: SpeakerId, cast: Speaker, entries: dict[str, Entry[Persona]]) -> None:
    options = labels.personas(entries.values())
    if cast.persona_id == _WRITTEN:
        written = f"{emoji(cast.persona)} {cast.persona.name} (in this scene)"
        options = {_WRITTEN: written} | options
    key = state.bind(
        f"{scenario_draft.key()}-persona-{side}-{bool(cast.persona_id)}", cast.persona_id
    )

    @problems.reported
    def pick() -> None:
        if (picked := st.session_state[key]) not in (_WRITTEN, cast.persona_id):
            scenario_draft.refill(side, persona=picked, temperature=None, max_tokens=None)

    st.selectbox(
        "First persona" if side == "a" else "Second persona",
        options,
        list(options).index(cast.persona_id),
        format_func=options.__getitem__,
        key=key,
        on_change=pick,
    )


def _depth(form: Form) -> None:
    with st.expander("Premise, secrets, curveballs and ending", icon=":material/tune:"):
        story, curveballs, ending, earlier = st.tabs(["Story", "Curveballs", "Ending", "Memories"])
        with story:
            form.title(scenario_draft.UNTITLED)
            form.story()
        with curveballs:
            form.curveballs()
        with ending:
            form.ending()
        with earlier:
            form.history()


def _start(scenario: Scenario, speakers: dict[SpeakerId, Speaker]) -> None:
    """Run it with exactly the models and temperatures that are on the screen."""
    for side, cast in speakers.items():
        scenario = scenario.recast(side, model=cast.model, temperature=cast.temperature)
    duet = SceneSession.new(state.workspace(), scenario)
    duet.play()
    state.hold(SceneSession, duet)
    st.rerun()
