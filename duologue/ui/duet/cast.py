"""Who is in the scene that is being set up: a card for each speaker."""

from collections.abc import Mapping
from functools import partial

import streamlit as st

from duologue.domain.conversation import Speaker
from duologue.domain.message import SpeakerId
from duologue.domain.scenario import MAX_CAST, NO_PERSONA, Role, Scenario
from duologue.errors import NotFoundError
from duologue.library.scenarios import persona_of
from duologue.scenes import casting
from duologue.ui import state
from duologue.ui.duet import scenario_draft
from duologue.ui.duet.scenario_form import Form
from duologue.ui.settings import profiles
from duologue.ui.widgets import fields, forms, labels, problems, speaker, undo
from duologue.ui.widgets.text import plain

# In place of an id: a persona that the scenario holds, and the user.
_WRITTEN, _USER = "", "+user"
_PLACES = ("First", "Second", "Third", "Fourth", "Fifth", "Sixth", "Seventh", "Eighth")


def castable() -> Scenario:
    """The draft, with a stand-in for any persona that has left the library."""
    for who, role in scenario_draft.current().scenario.roles.items():
        try:
            persona_of(state.workspace().personas, role)
        except NotFoundError as error:
            st.warning(plain(f"{error} The assistant stands in for now."))
            alter(who, persona="assistant")
    return scenario_draft.current().scenario


def alter(who: SpeakerId, **changes: object) -> None:
    scenario_draft.change(scenario_draft.current().scenario.recast(who, **changes))


def draw(form: Form, speakers: Mapping[SpeakerId, Speaker]) -> None:
    options = labels.personas(state.workspace().personas.all())
    with st.grid(2, min_column_width=260):
        for at, who in enumerate(speakers):
            with st.container(key=f"player-{at}", gap="xxsmall"):
                _card(form, who, speakers, options)
    if len(speakers) < MAX_CAST:
        add = problems.reported(partial(_add, speakers))
        icon = ":material/person_add:"
        st.button(
            "Add a speaker", forms.once("add-speaker"), icon=icon, type="tertiary", on_click=add
        )


def _card(
    form: Form, who: SpeakerId, speakers: Mapping[SpeakerId, Speaker], options: dict[str, str]
) -> None:
    cast, role = speakers[who], form.scenario.roles[who]
    if form.scenario.seat in (None, who):
        options = options | {_USER: "🙂 You"}
    if not (role.user or cast.persona_id):
        written = f"{labels.emoji(cast.persona)} {cast.persona.name} (in this scene)"
        options = {_WRITTEN: written} | options
    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False, gap="xsmall"):
        fields.choice(
            f"{_PLACES[[*speakers].index(who)]} persona",
            options,
            _USER if role.user else cast.persona_id,
            f"{form.key}-persona-{who}",
            partial(_recast, who),
        )
        if len(speakers) > 2:
            name = cast.persona.name
            st.button(
                f"Remove {plain(name)}",
                forms.once(f"icon-remove-{who}"),
                icon=":material/close:",
                type="tertiary",
                on_click=problems.reported(partial(_remove, who, name)),
            )
    if role.user:
        if not role.name:
            profiles.picker(lambda profile: None, cast.persona.name)
        st.caption(f"You play {plain(cast.persona.name)}. The scene waits for your lines.")
        return

    def change(**changes: object) -> None:
        """A pick becomes the default model, which the others must not follow."""
        now = scenario_draft.current().scenario.roles[who].persona
        if "persona" in changes and isinstance(now, str) and now != role.persona:
            return  # The edit is to a persona that has just been replaced.
        for other in form.players if "model" in changes else ():
            form.change(other, model=speakers[other].model)
        form.change(who, **changes)

    with st.expander("Model and prompt", type="compact", key=f"settings-of-{who}"):
        speaker.controls(cast, f"{form.key}-{who}", change, prompt_height=120)
    st.caption(plain(cast.model))


def _recast(who: SpeakerId, picked: str) -> None:
    before = scenario_draft.current().scenario
    if picked == _WRITTEN:
        return
    persona = NO_PERSONA if picked == _USER else picked
    alter(who, persona=persona, user=picked == _USER, name=None, temperature=None, max_tokens=None)
    if before.roles[who].persona != NO_PERSONA and not isinstance(before.roles[who].persona, str):
        undo.offer(
            "Replaced a persona that was in this scene alone.",
            partial(scenario_draft.refill, before),
        )


def _add(speakers: Mapping[SpeakerId, Speaker]) -> None:
    scenario, used = scenario_draft.current().scenario, {s.persona_id for s in speakers.values()}
    ids = (entry.id for entry in state.workspace().personas.all())
    role = Role(persona=next((id for id in ("cat", *ids) if id not in used), "assistant"))
    roles = scenario.roles | {casting.free_id(scenario.roles): role}
    scenario_draft.change(scenario.with_roles(roles))


def _remove(who: SpeakerId, name: str) -> None:
    before = scenario_draft.current().scenario
    scenario_draft.refill(casting.without(before, who))
    undo.offer(f"Removed {name}.", partial(scenario_draft.refill, before))
