"""The editor's fields. Each widget writes straight into the draft."""

from typing import Any

import streamlit as st
from streamlit.string_util import is_emoji

from duologue.domain.persona import Example
from duologue.formats import limits, picture
from duologue.ui import state
from duologue.ui.personas.editing import Draft
from duologue.ui.personas.examples import pick_dialog
from duologue.ui.personas.expand import expand_dialog
from duologue.ui.widgets import fields, models, problems, temperature

_MACROS = "`{{char}}` stands for this persona, and `{{user}}` for whoever it is talking to."


def prompt(draft: Draft) -> None:
    main, side = st.columns([3, 2], gap="large")
    with main:
        with st.container(horizontal=True):
            _line(draft, "avatar", "Emoji", width=60, placeholder="🎭")
            _line(draft, "name", "Name", max_chars=200)
        if draft.fields["avatar"] and not is_emoji(draft.fields["avatar"]):
            st.caption("That is not a single emoji, so 🎭 stands in for it.")
        _box(draft, "system", "System prompt", height=330, help=_MACROS)
        if st.button("Expand with a model", icon=":material/auto_awesome:", type="tertiary"):
            expand_dialog(draft)
    with side:
        _box(draft, "description", "Description", height=68, help="For people. It is never sent.")
        _box(draft, "greeting", "Greeting", placeholder="What the persona says first, if anything")
        _list(draft, "starters", "Starter questions", "\n", "One to a line")
        _box(
            draft,
            "reminder",
            "Reminder",
            height=68,
            placeholder="Stay in character.",
            help="Sent after the history in every request, to hold the persona in a long chat.",
        )


def examples(draft: Draft) -> None:
    import pandas as pd

    st.caption(
        "Exchanges that show the model how to answer, sent ahead of the history. "
        "Double-click a cell to type in it, and click the last row to add another."
    )
    # The table's state is a list of changes to the rows that it began with.
    key, first = draft.key("examples"), draft.key("first-examples")
    if key not in st.session_state:
        st.session_state[first] = [(e.user, e.assistant) for e in draft.fields["examples"]]
    table = st.data_editor(
        pd.DataFrame(
            st.session_state[first] or [("", "")], columns=["user", "assistant"], dtype="str"
        ),
        key=key,
        num_rows="dynamic",
        hide_index=True,
        row_height=56,
        placeholder="",
        column_config={"user": "The user says", "assistant": "The persona answers"},
        alt="Example exchanges",
    )
    rows = table.fillna("").itertuples(index=False, name=None)
    draft.fields["examples"] = tuple(Example(user=q, assistant=a) for q, a in rows if q or a)
    if st.button("Take them from a conversation", icon=":material/forum:"):
        pick_dialog(draft)


def settings(draft: Draft) -> None:
    left, right = st.columns(2, gap="large")
    with left:
        _model(draft)
        temperature.optional(
            draft.fields["temperature"],
            draft.key("temperature"),
            lambda value: draft.fields.update(temperature=value),
            "Not set",
        )
        fields.optional_number(
            "Reply limit",
            draft.fields["max_tokens"],
            draft.key("max_tokens"),
            lambda value: draft.fields.update(max_tokens=value),
            placeholder="No limit",
        )
    with right:
        _line(draft, "nickname", "Nickname", help="What `{{char}}` gives, if not the name.")
        _list(draft, "tags", "Tags", ", ", "With commas between them")
        _picture(draft)
    _kept(draft)


def _line(draft: Draft, field: str, label: str, **options: Any) -> None:
    draft.fields[field] = st.text_input(label, draft.fields[field], key=draft.key(field), **options)


def _box(draft: Draft, field: str, label: str, **options: Any) -> None:
    draft.fields[field] = st.text_area(label, draft.fields[field], key=draft.key(field), **options)


def _list(draft: Draft, field: str, label: str, between: str, placeholder: str) -> None:
    """Split only after an edit, as an item from a file may itself hold the separator."""
    key, shown = draft.key(field), between.join(draft.fields[field])
    widget = st.text_area if between == "\n" else st.text_input
    if (typed := widget(label, shown, key=key, placeholder=placeholder) or "") != shown:
        draft.fields[field] = tuple(filter(None, map(str.strip, typed.split(between[0]))))


def _model(draft: Draft) -> None:
    def pick(model: str) -> None:
        draft.fields["model"] = model
        state.workspace().choose_model(model, as_default=False)

    models.model_picker("Default model", draft.fields["model"] or "", draft.key("model"), pick)
    if draft.fields["model"]:
        st.button(
            "Use the usual model", type="tertiary", on_click=lambda: draft.fields.update(model=None)
        )


def _picture(draft: Draft) -> None:
    key = draft.key("picture")

    @problems.reported
    def take() -> None:
        if file := st.session_state[key]:
            draft.fields["picture"] = picture.pack(file.getvalue())

    kinds = ["png", "jpg", "jpeg", "webp", "gif"]
    most = limits.PERSONA // limits.MB
    st.file_uploader("Picture", kinds, key=key, on_change=take, max_upload_size=most)
    if draft.fields["picture"] and st.button("Remove the picture", type="tertiary"):
        draft.change(picture="")
        st.rerun()


def _kept(draft: Draft) -> None:
    persona = draft.unchecked()
    counts = {
        "other greetings": len(persona.other_greetings),
        "lorebook entries": len(persona.lore.entries),
        "checks": len(persona.checks),
    }
    if listed := ", ".join(f"{what} ({count})" for what, count in counts.items() if count):
        st.caption(f"Also kept with this persona: {listed}. They are all in its TOML download.")
