"""The editor's Prompt, Examples and Settings tabs. Each field writes straight into the draft."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from duologue.domain.persona import Example, Persona
from duologue.formats import limits, picture
from duologue.ui import state
from duologue.ui.compat.emoji import is_emoji
from duologue.ui.personas.examples import pick_dialog
from duologue.ui.personas.expand import expand_dialog
from duologue.ui.personas.rows import Rows
from duologue.ui.widgets import fields, forms, models, problems, undo
from duologue.ui.widgets.drafts import Draft

_MACROS = "`{{char}}` stands for this persona, and `{{user}}` for whoever it is talking to."
_EFFORTS = (None, "none", "minimal", "low", "medium", "high", "xhigh")
_SAMPLING: dict[str, tuple[str, Callable[..., None]]] = {
    "top_p": ("Top p", fields.optional_decimal),
    "top_k": ("Top k", fields.optional_number),
    "min_p": ("Min p", fields.optional_decimal),
    "seed": ("Seed", fields.optional_number),
    "presence_penalty": ("Presence penalty", fields.optional_decimal),
    "frequency_penalty": ("Frequency penalty", fields.optional_decimal),
    "repeat_penalty": ("Repeat penalty", fields.optional_decimal),
}


def prompt(draft: Draft[Persona]) -> None:
    with st.container(horizontal=True):
        fields.text("Emoji", *draft.field("avatar"), width=60, placeholder="🎭")
        fields.text("Name", *draft.field("name"), max_chars=200)
    with st.container(gap="xxsmall"):
        fields.text("System prompt", *draft.field("system"), area=True, height=260, help=_MACROS)
        expand = partial(expand_dialog, draft)
        icon = ":material/auto_awesome:"
        st.button("Expand with a model", icon=icon, type="tertiary", on_click=expand)
        if draft.value.avatar and not is_emoji(draft.value.avatar):
            st.caption("The emoji is not a single emoji, so 🎭 stands in for it.")
    _box(
        "Reminder",
        *draft.field("reminder"),
        placeholder="Stay in character.",
        help="Sent after the history in every request, to hold the persona in a long chat.",
    )
    _box("Description", *draft.field("description"), help="For people. It is never sent.")
    fields.lines("Starter questions", *draft.field("starters"), placeholder="One to a line")
    _box("Greeting", *draft.field("greeting"), placeholder="What it says first, if anything")
    rows = Rows[str](
        draft, "greeting", lambda p: p.other_greetings, lambda new: {"other_greetings": new}
    )
    for at, text in rows.cards():
        _box(f"Other greeting {at + 1}", text, rows.key(at, "text"), partial(rows.put, at))
    rows.add_button("Add another greeting", "")


def examples(draft: Draft[Persona]) -> None:
    st.caption("Exchanges that show the model how to answer. They are sent ahead of the history.")
    rows = Rows[Example](draft, "example", lambda p: p.examples, lambda new: {"examples": new})
    for at, _ in rows.cards():
        _box("The user says", *rows.field(at, "user"))
        _box("The persona answers", *rows.field(at, "assistant"))
    with st.container(horizontal=True):
        rows.add_button("Add an example", Example(user="", assistant=""))
        pick = partial(pick_dialog, draft)
        st.button("Take them from a conversation", icon=":material/forum:", on_click=pick)


def settings(draft: Draft[Persona]) -> None:
    _model(draft)
    with st.container(horizontal=True):
        fields.optional_decimal("Temperature", *draft.field("temperature"), placeholder="Not set")
        fields.optional_number("Reply limit", *draft.field("max_tokens"), placeholder="No limit")
    with st.expander("Sampling", key="persona-sampling"):
        _sampling(draft)
    with st.container(horizontal=True):
        fields.text("Nickname", *draft.field("nickname"), help="What `{{char}}` gives.")
        fields.words("Tags", *draft.field("tags"), placeholder="With commas between them")
    _picture(draft)


def _box(*args: Any, **options: Any) -> None:
    fields.text(*args, area=True, height="content", **options)


def _model(draft: Draft[Persona]) -> None:
    def pick(model: str) -> None:
        draft.change(model=model)
        state.workspace().choose_model(model, as_default=False)

    with st.container(gap="xxsmall"):
        models.model_picker("Default model", draft.value.model or "", draft.key("model"), pick)
        if draft.value.model:
            unset = problems.reported(partial(draft.refill, model=None))
            st.button("Use the usual model", type="tertiary", on_click=unset)


def _sampling(draft: Draft[Persona]) -> None:
    field = partial(draft.field, within="sampling")
    st.caption("An empty one is left to the model. A reply names any that its model cannot take.")
    with st.container(horizontal=True):
        for name, (label, draw) in _SAMPLING.items():
            draw(label, *field(name), width=140)
        effort, key, change = field("reasoning_effort")
        st.selectbox(
            "Reasoning effort",
            [each or "" for each in _EFFORTS],
            _EFFORTS.index(effort),
            format_func=lambda each: each.capitalize() or "Not set",
            width=140,
            **fields.bound(key, effort or "", lambda picked: change(picked or None)),
        )
    fields.lines("Stop at", *field("stop"), placeholder="Text that ends a reply, one to a line")


def _picture(draft: Draft[Persona]) -> None:
    key, old = draft.key("picture"), draft.value.picture

    @problems.reported
    def take() -> None:
        if file := st.session_state[key]:
            draft.refill(picture=picture.pack(file.getvalue()))

    @problems.reported
    def remove() -> None:
        draft.refill(picture="")
        undo.offer("Removed the picture.", partial(draft.refill, picture=old))

    kinds = ["png", "jpg", "jpeg", "webp", "gif"]
    most = limits.PERSONA // limits.MB
    st.file_uploader("Picture", kinds, key=key, on_change=take, max_upload_size=most)
    if old:
        st.button("Remove the picture", forms.once("picture"), type="tertiary", on_click=remove)
