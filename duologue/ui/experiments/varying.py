"""The cards on which an experiment's varied settings are chosen."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from duologue.domain.scenario import Scenario
from duologue.lab.experiments import grid
from duologue.library.scenarios import persona_of
from duologue.ui import state
from duologue.ui.widgets import fields, forms, undo
from duologue.ui.widgets.drafts import Draft
from duologue.ui.widgets.labels import distinct
from duologue.ui.widgets.text import plain

_NAMES = {
    "persona.system": "system prompt",
    "max_tokens": "reply limit",
    "opening": "opening line",
    "opener": "who opens",
    "order": "order of speaking",
}
_TEXTS = ("persona.system", "secret", "premise", "opening")
_VERSIONS = 5  # How many of each saved persona's are offered.


def draw(scenario: Scenario, draft: Draft[Any]) -> None:
    vary: dict[str, list[str]] = draft.value.vary
    labels = distinct({key: _label(scenario, key) for key in (*grid.keys(scenario), *vary)})

    def add(key: str | None) -> None:
        if key:
            draft.refill(vary=vary | {key: _first_values(scenario, key)})

    def remove(key: str) -> None:
        draft.refill(vary={other: values for other, values in vary.items() if other != key})
        undo.offer(f"No longer varying {labels[key]}.", lambda: draft.refill(vary=vary))

    st.subheader("What to vary", anchor=False)
    for at, (key, values) in enumerate(vary.items()):
        with st.container(border=True, gap="xsmall"):
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                st.markdown(
                    f"**{plain(labels[key])}** :small[:gray[{plain(key)}]]", width="stretch"
                )
                st.button(
                    f"Stop varying {plain(labels[key])}",
                    forms.once(f"icon-vary-{at}"),
                    icon=":material/close:",
                    type="tertiary",
                    on_click=partial(remove, key),
                )
            if _split(scenario, key)[1] in _TEXTS:
                _texts(draft, key, labels[key])
            else:
                _choices(scenario, labels[key], key, values, draft.key(key), _setter(draft, key))
    st.selectbox(
        "Add a setting to vary",
        [key for key in labels if key not in vary],
        None,
        labels.__getitem__,
        placeholder="Add another setting" if vary else "Nothing yet. Choose a setting to compare",
        label_visibility="collapsed",
        **fields.bound(draft.key("add"), None, add),
    )


def _setter(draft: Draft[Any], key: str) -> Callable[[list[str]], None]:
    return lambda values: draft.change(vary=draft.value.vary | {key: values})


def _texts(draft: Draft[Any], key: str, label: str) -> None:
    values: list[str] = draft.value.vary[key]

    def edit(at: int, text: str) -> None:
        now = draft.value.vary[key]
        _setter(draft, key)([*now[:at], text, *now[at + 1 :]])

    def resize(new: list[str]) -> None:
        draft.refill(vary=draft.value.vary | {key: new})

    with st.grid(2, min_column_width=260):
        for at, text in enumerate(values):
            name = f"{plain(label)}, version {at + 1}"
            fields.text(name, text, draft.key(f"{key}-{at}"), partial(edit, at), area=True)
    with st.container(horizontal=True):
        more = partial(resize, [*values, ""])
        st.button("Add a version", draft.key(f"{key}-more"), type="tertiary", on_click=more)
        if len(values) > 2:

            def drop() -> None:
                resize(values[:-1])
                undo.offer("Removed the last version.", partial(resize, values))

            once = forms.once(f"fewer-{key}")
            st.button("Remove the last", once, type="tertiary", on_click=drop)


def _choices(
    scenario: Scenario,
    label: str,
    key: str,
    values: list[str],
    widget_key: str,
    change: Callable[[list[str]], None],
) -> None:
    offered = distinct({value: value for value in values} | _offered(scenario, key))
    st.multiselect(
        f"Values of {plain(label)}",
        offered,
        values,
        lambda value: offered.get(value, value),
        accept_new_options=True,
        placeholder="Choose or type the values to compare",
        label_visibility="collapsed",
        **fields.bound(widget_key, values, change),
    )


def _offered(scenario: Scenario, key: str) -> dict[str, str]:
    workspace, field = state.workspace(), _split(scenario, key)[1]
    if field == "persona":
        found = {}
        for entry in workspace.personas.all():
            found[entry.id] = entry.name
            for version in range(entry.version - 1, max(entry.version - _VERSIONS, 0), -1):
                found[f"{entry.id}@{version}"] = f"{entry.name} (version {version})"
        return found
    if field == "opener":
        return {who: _name(scenario, who) for who in scenario.roles}
    usual = {
        "model": workspace.models.listing().models,
        "temperature": ["0.2", "1", "0", "0.5", "0.7", "1.5"],
        "max_tokens": ["50", "200", "500"],
        "turns": ["6", "12", "20"],
        "order": ["round", "named", "model"],
    }
    return {value: value for value in usual.get(field, [])}


def _first_values(scenario: Scenario, key: str) -> list[str]:
    who, field = _split(scenario, key)
    if field == "persona.system":
        return [persona_of(state.workspace().personas, scenario.roles[who])[0].system, ""]
    if field in _TEXTS:
        return [getattr(scenario.roles.get(who, scenario), field), ""]
    return [] if field in ("model", "persona") else [*_offered(scenario, key)][:2]


def _split(scenario: Scenario, key: str) -> tuple[str, str]:
    """The role that a key is about, if any, and the rest of the key."""
    who = next((who for who in scenario.roles if key.startswith(f"{who}.")), "")
    return who, key.removeprefix(f"{who}.")


def _label(scenario: Scenario, key: str) -> str:
    who, field = _split(scenario, key)
    words = _NAMES.get(field, field)
    return f"{_name(scenario, who)}: {words}" if who else words.capitalize()


def _name(scenario: Scenario, who: str) -> str:
    role = scenario.roles[who]
    return role.name or persona_of(state.workspace().personas, role)[0].name
