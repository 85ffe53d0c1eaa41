"""Two personas talk, and the user directs."""

import streamlit as st

from duologue.duet import DuetSession
from duologue.errors import NotFoundError
from duologue.session import WrongKindError
from duologue.ui import duet_setup, duet_stage, problems, scenario_draft, state

if persona_id := st.query_params.pop("persona", None):
    state.hold(DuetSession, None)
    problems.reported(scenario_draft.begin)(persona_id)

try:
    duet = state.current(DuetSession)
except WrongKindError:
    state.open_conversation(st.query_params["c"], "chat")
except NotFoundError as error:
    problems.report(error)
    state.hold(DuetSession, duet := None)

if duet:
    duet_stage.draw(duet)
else:
    duet_setup.draw()
