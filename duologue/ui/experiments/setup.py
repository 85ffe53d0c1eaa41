"""Setting up an experiment: the scenario, what to vary, what to count and what it will cost."""

from typing import NamedTuple

import streamlit as st
from pydantic import Field

from duologue.domain.base import Frozen
from duologue.domain.captions import clip, plural
from duologue.domain.conversation import Conversation
from duologue.domain.outcome import Outcome
from duologue.domain.scenario import Scenario
from duologue.errors import DuologueError
from duologue.lab.experiments import costs, grid, notes, power
from duologue.lab.experiments.batch import ExperimentBatch
from duologue.lab.experiments.plan import (
    MAX_RUNS,
    ExperimentPlan,
    columns_wanted,
    default_runs,
    make_plan,
    with_model,
)
from duologue.lab.runner import BatchLimits
from duologue.scenes import casting
from duologue.ui import batches, state
from duologue.ui.experiments import cases, outcomes, rerun, varying
from duologue.ui.experiments.cases import CaseTable
from duologue.ui.experiments.page import EXPERIMENTS_PAGE
from duologue.ui.widgets import fields, models, problems
from duologue.ui.widgets.drafts import Draft, StoredDraft
from duologue.ui.widgets.labels import distinct
from duologue.ui.widgets.text import plain

_FIRST = "negotiation"


class ExperimentSetup(Frozen):
    runs: int | None = None  # If unset, the usual number, which depends on the cases.
    name: str = ""
    table: CaseTable = CaseTable()
    vary: dict[str, list[str]] = Field(default_factory=dict)
    outcomes: tuple[Outcome, ...] = ()
    model: str = ""  # This field and the next default to the scenario's own.
    judge: str = ""
    ask_secrets: bool = False
    nudge: bool = False
    seed: int | None = None
    limits: BatchLimits = Field(default_factory=BatchLimits)


class _Origin(NamedTuple):
    name: str
    scenario: Scenario
    start: tuple[Conversation, str] | None = None  # A scene, and the line of it to go on from.


def draw() -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.header("Experiments", anchor=False, width="stretch")
        st.button("Open a bundle", icon=":material/upload:", on_click=rerun.open_dialog)
    st.caption("Run a scene many times, with different settings, and count what happened.")
    problems.show_reported()
    about = st.container()
    with st.grid(2, min_column_width=260):
        origin = _from_a_line(about) or _from_the_shelf()
        usual = ExperimentSetup(
            runs=20 if origin.start else None,
            outcomes=origin.scenario.outcomes,
            nudge=bool(origin.scenario.nudge) and not origin.start,
        )
        name = f"experiment:{origin.name}"
        draft = StoredDraft(name, name, usual, origin.start[0].id if origin.start else "")
        setup = draft.value
        with st.container():
            _model_field("Model", draft, "model", _model_of(origin, setup))
    if origin.scenario.description and not origin.start:
        st.caption(plain(origin.scenario.description))
    with st.container(), problems.shown():
        used = columns_wanted(state.workspace(), _scenario(origin, setup), setup.vary)
        cases.draw(origin.scenario, draft.part("table"), used)
    with st.container(), problems.shown():
        varying.draw(_scenario(origin, setup), draft.part("vary"))
    with st.container():
        outcomes.draw(origin.scenario, draft.part("outcomes"))
    with st.container(), problems.shown():
        _options(origin, draft)
        plan = _plan(origin, setup)
        ready = [models.readiness(model, f"ready-{at}") for at, model in enumerate(plan.models)]
        if reach := power.describe(plan):
            st.caption(reach)
        batches.run_button(
            f"Run {plural(plan.total, 'scene')}",
            costs.expected(state.workspace(), plan),
            lambda: _start(origin, draft),
            all(ready),
        )


def _from_a_line(place: st.delta_generator.DeltaGenerator) -> _Origin | None:
    if not (id := st.query_params.get("from")):
        return None
    try:
        scene = state.workspace().store.conversations.load(id)[0]
        line = scene.get(st.query_params.get("line") or scene.tip or "")
        scenario = casting.as_played(scene, casting.scenario_of(scene), room=())
    except DuologueError as error:
        with place:
            problems.show(error)
        return None
    with st.container(border=True, gap="xxsmall"):
        st.caption(plain(f"{scene.title}. Every run goes on from this line:"))
        st.markdown(f"**{plain(scene.name_of(line))}:** {plain(clip(line.text, 160))}")
        st.caption(notes.COUNTING_RULE)
        st.button("Choose a scenario instead", type="tertiary", on_click=_choose, args=(_FIRST,))
    return _Origin(f"from:{id}", scenario, (scene, line.id))


def _from_the_shelf() -> _Origin:
    shelf = state.workspace().scenarios
    labels = distinct({entry.id: entry.name for entry in shelf.all()})
    wanted = st.query_params.get("scenario") or st.session_state.get("experiment-last", _FIRST)
    id = st.session_state["experiment-last"] = wanted if wanted in labels else _FIRST
    if st.query_params.get("scenario") != id:
        st.query_params["scenario"] = id
    fields.choice("Scenario", labels, id, "experiment-scenario", _choose)
    return _Origin(id, shelf.get(id))


def _choose(scenario_id: str) -> None:
    EXPERIMENTS_PAGE.go({"scenario": scenario_id})


def _model_of(origin: _Origin, setup: ExperimentSetup) -> str:
    """The model that all the speakers have, or nothing if they differ."""
    usual = state.workspace().default_model()
    named = {setup.model or role.model or usual for role in origin.scenario.roles.values()}
    return named.pop() if len(named) == 1 else ""


def _model_field(label: str, draft: Draft[ExperimentSetup], field: str, shown: str) -> None:
    def pick(model: str) -> None:
        state.workspace().choose_model(model, as_default=False)
        draft.change(**{field: model})

    models.model_picker(label, shown, draft.part(field).key, pick)


def _options(origin: _Origin, draft: Draft[ExperimentSetup]) -> None:
    setup = draft.value
    if secrets := any(role.secret.strip() for role in _scenario(origin, setup).roles.values()):
        fields.checkbox("Ask a judge whether each secret came out", *draft.field("ask_secrets"))
    with st.grid(2, min_column_width=260):
        label = "Runs of each variant" if setup.vary else "Runs"
        label += " on each case" if setup.table.rows else ""
        fields.number(label, _runs(setup), *draft.field("runs")[1:], MAX_RUNS)
        if any(outcome.ask for outcome in setup.outcomes) or (secrets and setup.ask_secrets):
            with st.container():
                _model_field("Judge", draft, "judge", setup.judge or _model_of(origin, setup))
    with (
        st.expander("Budget, seed and other options", type="compact"),
        st.grid(2, min_column_width=260),
    ):
        batches.budget_fields(*draft.field("limits"))
        fields.optional_number(
            "Calls at once",
            *draft.part("limits").field("parallel"),
            placeholder="As many as the model can serve",
        )
        fields.optional_number("Seed", *draft.field("seed"), placeholder="A new one each time")
        fields.text("Name", *draft.field("name"), placeholder="After the scenario and what varies")
        advice = (
            "This adds lines to a run that repeats itself, and may end it early. "
            "It also steers a built-in model off earlier phrases, on every turn."
        )
        fields.checkbox("Nudge a run that is stuck", *draft.field("nudge"), help=advice)


def _runs(setup: ExperimentSetup) -> int:
    return setup.runs or default_runs(setup.table.rows)


def _scenario(origin: _Origin, setup: ExperimentSetup) -> Scenario:
    """The scenario with all that the form has changed in it."""
    scenario = origin.scenario.altered(outcomes=setup.outcomes, nudge=setup.nudge)
    known = grid.keys(scenario)  # A speaker may have been removed since a text was edited.
    texts = {key: text for key, text in setup.table.texts.items() if key in known}
    return grid.apply(scenario, texts, state.workspace().personas)[0]


def _plan(origin: _Origin, setup: ExperimentSetup) -> ExperimentPlan:
    workspace, scenario = state.workspace(), _scenario(origin, setup)
    return make_plan(
        workspace,
        with_model(workspace, scenario, setup.model, setup.vary),
        _runs(setup),
        setup.vary,
        table=setup.table.rows,
        ask_secrets=setup.ask_secrets,
        seed=setup.seed,
        judge=setup.judge or _model_of(origin, setup) or None,
        start=origin.start,
    )


def _start(origin: _Origin, draft: Draft[ExperimentSetup]) -> None:
    fields.require_stored()
    work = ExperimentBatch.start(
        state.workspace(), _plan(origin, draft.value), draft.value.limits, name=draft.value.name
    )
    EXPERIMENTS_PAGE.show(EXPERIMENTS_PAGE.follow(work))
