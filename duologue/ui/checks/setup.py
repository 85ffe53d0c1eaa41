"""Setting up a run: the persona and its checks, the conversation, and what it will cost."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import streamlit as st

from duologue.domain.check import Check
from duologue.domain.conversation import Speaker
from duologue.domain.persona import Persona
from duologue.lab import rules
from duologue.lab.checks import editing
from duologue.lab.checks.draft import Choice, Draft, Version
from duologue.lab.checks.estimate import REPLY_TOKENS, estimate
from duologue.lab.checks.plan import MAX_SAMPLES, MAX_TURNS, Plan
from duologue.library.shelf import Entry
from duologue.ui import state
from duologue.ui.checks import ask, comparison, runs
from duologue.ui.checks.comparison import field, model_field
from duologue.ui.checks.form import edit_check_dialog
from duologue.ui.widgets import models, problems
from duologue.ui.widgets.fields import optional_number
from duologue.ui.widgets.labels import distinct, personas
from duologue.ui.widgets.text import plain

_FIRST = "terse"
_CHATS = 100  # How many of the latest stored chats are offered.


def draw() -> None:
    st.header("Checks", anchor=False)
    st.caption("Does a persona hold as the conversation grows, and did your edit help?")
    workspace = state.workspace()
    entries = {entry.id: entry for entry in workspace.personas.all()}
    draft = _draft(entries)
    entry = entries[draft.persona_id]
    labels = personas(entries.values())
    with st.grid(2, min_column_width=260):
        key = state.bind("check-persona", draft.persona_id)
        st.selectbox(
            "Persona",
            list(labels),
            list(labels).index(draft.persona_id),
            format_func=labels.__getitem__,
            key=key,
            on_change=problems.reported(lambda: _pick(st.session_state[key])),
        )
        if draft.model and draft.contrast != "Models":
            with st.container():
                model_field("Model", draft, "model")
    _checks(draft, entry)
    # Each part has a container, so that what is open in one stays open when another grows.
    with st.container():
        _conversation(draft, labels)
    with st.container():
        comparison.draw(draft)
    with st.container():
        _options(draft, entry)
    with st.container():
        problems.show_reported()
    if entry.value.checks:
        with st.container(), problems.shown():
            _launch(draft)
    if len(draft.choices) > 1:
        ask.draw(draft.variants(workspace.personas), "setup")


def adopt(draft: Draft | None) -> None:
    """Leave the results for this set-up."""
    st.session_state["check-draft"] = draft
    runs.show(None)


def _draft(entries: dict[str, Entry[Persona]]) -> Draft:
    draft: Draft | None = st.session_state.get("check-draft")
    changed = st.session_state.pop("check-changed", None)
    wanted = st.query_params.get("persona") or changed or (draft.persona_id if draft else _FIRST)
    if wanted not in entries:
        problems.report("That persona is not in the library. Choose another.")
        wanted = _FIRST
    named = [draft.partner_id, *(c.version.persona_id for c in draft.choices)] if draft else []
    if not draft or draft.persona_id != wanted or not entries.keys() >= set(named):
        draft = _pick(wanted, keep=entries.keys() >= set(named))
    if "persona" not in st.query_params:
        st.query_params["persona"] = draft.persona_id
    return draft


def _pick(persona_id: str, *, keep: bool = True) -> Draft:
    """Turn to a persona, with the rest of the set-up as it was."""
    before: Draft | None = st.session_state.get("check-draft") if keep else None
    speaker = state.speaker_for(persona_id)
    model = before.choices[0].model if before and not speaker.persona.model else speaker.model
    choices = [Choice(Version(persona_id), model, speaker.temperature)]
    draft = replace(before or Draft("", []), persona_id=persona_id, choices=choices)
    draft.compare(draft.contrast, state.workspace())
    draft.samples = before.samples if before else draft.samples
    st.session_state["check-draft"] = draft
    st.query_params["persona"] = persona_id
    return draft


def _checks(draft: Draft, entry: Entry[Persona]) -> None:
    def put(old: Check | None, new: Check | None) -> None:
        speaker = Speaker(persona=entry.value, persona_id=entry.id)
        saved = editing.put_check(state.workspace().personas, speaker, new, replacing=old)
        if saved.id != entry.id:
            st.toast(f"The change is in your own copy of {plain(entry.name)}.")
        elif not new:
            st.toast("Removed. The persona's earlier versions still have it.")
        draft.follow(saved.id)
        st.query_params["persona"] = saved.id

    checks = entry.value.checks
    with st.container(border=True, gap="xsmall", height=420 if len(checks) > 6 else "content"):
        for at, check in enumerate(checks):
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                asked, wanted = plain(check.ask[:300]), plain(rules.summary(check)[:300])
                st.markdown(f"{asked}  \n:small[:gray[{wanted}]]", width="stretch")
                edit = partial(edit_check_dialog, check, partial(put, check))
                remove = problems.reported(partial(put, check, None))
                for verb, icon, act in (("Edit", "edit", edit), ("Remove", "delete", remove)):
                    st.button(
                        f"{verb} check {at + 1}",
                        key=f"icon-check-{verb}-{at}",
                        icon=f":material/{icon}:",
                        type="tertiary",
                        on_click=act,
                    )
        if not checks:
            st.markdown(
                f"{plain(entry.name)} has no checks yet. A check is a question, and a "
                "rule that the reply must meet."
            )
        st.button(
            "Add a check",
            icon=":material/add:",
            type="tertiary" if checks else "primary",
            on_click=partial(edit_check_dialog, None, partial(put, None)),
        )


def _conversation(draft: Draft, labels: dict[str, str]) -> None:
    st.toggle(
        "Ask again through a long conversation",
        help="Personas fade as history builds up. The questions never enter that history.",
        **field(draft, "long"),
    )
    if not draft.long:
        return
    with st.container(border=True), st.grid(2, min_column_width=260):
        sources = {False: "A partner", True: "A stored chat"}
        bound = field(draft, "stored", default="default")
        st.segmented_control(
            "Conversation from", sources, format_func=sources.__getitem__, required=True, **bound
        )
        if draft.stored:
            _chat_picker(draft)
        else:
            comparison.select_field("Partner", labels, draft, "partner_id")
        st.number_input("Turns", 1, MAX_TURNS, **field(draft, "turns"))
        st.number_input("Ask every so many turns", 1, MAX_TURNS, **field(draft, "every"))


def _chat_picker(draft: Draft) -> None:
    workspace, script = state.workspace(), draft.script
    chats = {c.id: c.title for c in workspace.store.conversations.recent(_CHATS, kind="chat")}
    chats |= {script.id: script.title} if script else {}
    titles = distinct({key: title or "Untitled" for key, title in chats.items()})
    key = state.bind("check-chat", script.id if script else None)

    def pick() -> None:
        if chosen := st.session_state[key]:
            draft.use_chat(workspace, chosen)

    st.selectbox(
        "Stored chat",
        list(titles),
        list(titles).index(script.id) if script else None,
        format_func=titles.__getitem__,
        placeholder="Choose a chat" if titles else "No chats yet",
        key=key,
        on_change=problems.reported(pick),
    )


def _options(draft: Draft, entry: Entry[Persona]) -> None:
    first = draft.choices[0]
    if any(check.judge for check in entry.value.checks):
        with st.grid(2, min_column_width=260), st.container():
            model_field("Judge", draft, "judge", shown=first.model)
    with st.expander("Samples and limits", type="compact"), st.grid(2, min_column_width=260):
        advice = "How many times to do it all. More samples give a narrower interval."
        st.number_input("Samples", 1, MAX_SAMPLES, help=advice, **field(draft, "samples"))
        limit = partial(setattr, draft, "max_tokens")
        optional_number(
            "Reply limit", draft.max_tokens, "check-limit", limit, placeholder="The persona's own"
        )
        if len(draft.choices) == 1:
            comparison.temperature_field(first)
        if draft.long and not draft.stored:
            with st.container():
                model_field("Partner's model", draft, "partner_model", shown=first.model)


def _launch(draft: Draft) -> None:
    if draft.long and draft.stored and not draft.script:
        st.button("Run checks", icon=":material/play_arrow:", disabled=True)
        return
    # A field that is still being typed in is saved by the click, so the plan is made anew then.
    make = partial(draft.plan, state.workspace())
    plan = make()
    ready = [models.readiness(model, f"check-{at}") for at, model in enumerate(plan.models)]
    run_button("Run checks", plan, make, disabled=not all(ready))


def run_button(label: str, plan: Plan, make: Callable[[], Plan], disabled: bool = False) -> None:
    """A button that starts a run, beside what that will take."""
    start = problems.reported(lambda: runs.show(runs.start(make())))
    with st.container(horizontal=True, vertical_alignment="center"):
        icon = ":material/play_arrow:"
        st.button(label, type="primary", icon=icon, disabled=disabled, on_click=start)
        st.caption(
            plain(str(estimate(plan, state.workspace().models))),
            help=f"Tokens and cost are estimates, for replies of about {REPLY_TOKENS} tokens.",
        )
