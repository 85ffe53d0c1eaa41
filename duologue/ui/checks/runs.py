"""Which run a tab has open, and the list of past ones."""

from dataclasses import dataclass
from datetime import datetime

import streamlit as st

from duologue.errors import NotFoundError
from duologue.formats.stored import UnreadableError
from duologue.lab.checks import archive, run
from duologue.lab.checks.plan import Plan
from duologue.lab.checks.results import Head, Results
from duologue.ui import state
from duologue.ui.widgets import clock, dialogs, problems, unreadable
from duologue.ui.widgets.text import plain

_LISTED = 15


@dataclass
class Shown:
    """Results, and the work behind them if this process did it."""

    results: Results
    work: run.Run | None = None

    @property
    def running(self) -> bool:
        return bool(self.work and self.work.job.running)


def load(run_id: str) -> Shown:
    """A run, from this tab's memory if what is there cannot be out of date."""
    held: dict[str, Shown] = st.session_state.setdefault("check-runs", {})
    shown = held.pop(run_id, None)
    archive.head_of(state.workspace().store, run_id)  # It may have gone with its conversation.
    if not shown or not (shown.work or shown.results.head.state != "unfinished"):
        work = run.find(state.workspace(), run_id)
        shown = Shown(work.results if work else archive.load(state.workspace().store, run_id), work)
    return _hold(shown)


def start(plan: Plan) -> str:
    work = run.Run(state.workspace(), plan)
    return _hold(Shown(work.results, work)).results.head.id


def _hold(shown: Shown) -> Shown:
    others = list(st.session_state.get("check-runs", {}).items())[-2:]
    st.session_state["check-runs"] = dict(others) | {shown.results.head.id: shown}
    return shown


def current() -> Shown | None:
    """The run that the address names or, if it names nothing, the one that this tab had open."""
    held = st.session_state.get("check-open")
    if st.session_state.get("check-moving") or (held and not st.query_params):
        show(held)
    run_id = st.session_state["check-open"] = st.query_params.get("run")
    try:
        return load(run_id) if run_id else None
    except UnreadableError as error:
        if error.id not in [listed.id for listed in archive.unreadable(state.workspace().store)]:
            unreadable.draw([error], _delete)  # The sidebar shows the others.
        show(None)
        return None
    except NotFoundError as error:
        problems.report(error)
        show(None)
        return None


def show(run_id: str | None) -> None:
    """Open a run, or go back to the set-up.

    A rerun that is already on its way still brings the old address, so that is overruled until
    the page has `arrived`.
    """
    st.session_state.update({"check-open": run_id, "check-moving": True})
    st.query_params.from_dict({"run": run_id} if run_id else {})


def arrived() -> None:
    st.session_state["check-moving"] = False


def turn_to(persona_id: str) -> None:
    """Have the page next show the set-up for a persona that has just been changed."""
    st.session_state.update({"check-open": None, "check-changed": persona_id})


def sidebar(shown: Shown | None) -> None:
    heads = archive.heads(state.workspace().store)
    if damaged := archive.unreadable(state.workspace().store):
        with st.sidebar:
            unreadable.draw(damaged, _delete)
    if not heads:
        return
    listed = st.session_state.get("check-listed", _LISTED)
    with st.sidebar.container(gap="xsmall"):
        st.subheader("Runs", anchor=False)
        for head in heads[:listed]:
            is_open = bool(shown and shown.results.head.id == head.id)
            st.button(
                f"{plain(head.title)}  \n:small[:gray[{_standing(head)}]]",
                key=f"check-past-{head.id}",
                type="secondary" if is_open else "tertiary",
                width="stretch",
                wrap=True,
                on_click=show,
                args=(head.id,),
            )
        if len(heads) > listed:
            more = {"check-listed": listed + 50}
            st.button("Show more", on_click=st.session_state.update, args=(more,))


def _standing(head: Head) -> str:
    ending = "running" if run.find(state.workspace(), head.id) else head.state
    when = datetime.fromtimestamp(head.created, clock.zone())
    parts = [
        f"{when.day} {when:%b %H:%M}",
        f"{head.passed:,} of {head.decided:,} passed" * (head.decided > 0 and ending != "running"),
        ending * (ending != "finished"),
    ]
    return " · ".join(filter(None, parts))


def _delete(run_id: str) -> None:
    run.delete(state.workspace(), run_id)
    st.session_state.get("check-runs", {}).pop(run_id, None)


@dialogs.dialog("Delete this run?")
def delete_dialog(head: Head) -> None:
    st.markdown(f"**{plain(head.title)}** and its replies will be gone for good.")
    if st.button("Delete", type="primary"):
        _delete(head.id)
        show(None)
        dialogs.close()
