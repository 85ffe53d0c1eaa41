"""How full a speaker's window is, and the settings that decide what it is sent."""

from collections.abc import Mapping

import streamlit as st

from duologue import context, tokens
from duologue.context import Plan
from duologue.conversation import Memory
from duologue.message import Message, Side
from duologue.session import Session
from duologue.ui import problems, state
from duologue.ui.text import plain

_COLOURS = {
    "persona": "#7d6ee0",
    "examples": "#2a9d8f",
    "summary": "#d1608c",
    "history": "#e08a2b",
}


def bar(parts: Mapping[str, int], whole: int) -> None:
    """A stacked bar of tokens by part, with its legend."""
    pieces = legend = ""
    for part, colour in _COLOURS.items():
        size = int(parts.get(part, 0))
        pieces += f'<span style="width:{size / max(whole, 1):.2%};background:{colour}"></span>'
        legend += f'<span><i style="background:{colour}"></i>{part.capitalize()} {size:,}</span>'
    st.html(
        f'<div class="duologue-meter">{pieces}</div><div class="duologue-legend">{legend}</div>'
    )


def popover(session: Session, side: Side, plan: Plan | None, label: str = "Context") -> None:
    """A button that says how full the window is. It opens the meter and the memory settings."""
    share = plan.estimate / plan.recipe.window if plan else 1
    dial = min((10, 20, 40, 60, 80, 90), key=lambda percent: abs(percent - share * 100))
    with st.popover(
        f"{plain(label)} {'under 1%' if share < 0.01 else f'{share:.0%}'}",
        icon=f":material/clock_loader_{dial}:",
        type="tertiary",
        key=f"meter-{side}",
    ):
        _fullness(session, side, plan)
        _settings(session, side)
        if plan and plan.recipe.summary:
            _summary(session, session.conversation.get(plan.recipe.summary))


def _fullness(session: Session, side: Side, plan: Plan | None) -> None:
    if not plan:
        st.warning("The persona and the latest message do not fit. Shorten them, or raise a limit.")
        return
    speaker, recipe = session.conversation.speakers[side], plan.recipe
    st.markdown(
        f"**About {plan.estimate:,} of {recipe.window:,} tokens** go with the next message."
    )
    bar({part: round(size * plan.scale) for part, size in recipe.tokens.items()}, recipe.window)
    note = f"A model has no memory, so this is sent every turn. {plan.reserved:,} are kept free "
    note += "for the reply; old messages are cut to make room."
    if not speaker.memory.window and not session.workspace.models.known(speaker.model).window_known:
        note += " **This model's window is not known**, so this one is assumed."
    st.caption(note)


def _settings(session: Session, side: Side) -> None:
    speaker = session.conversation.speakers[side]
    info = session.workspace.models.known(speaker.model)
    keys = {
        name: state.bind(f"{name}-{side}-{session.conversation.id}", value)
        for name, value in speaker.memory
    }

    @problems.reported
    def apply() -> None:
        session.recast(side, memory=Memory(**{n: st.session_state[k] for n, k in keys.items()}))

    def number(name: str, label: str, least: int, unset: str, step: int) -> None:
        st.number_input(
            label,
            least,
            10_000_000,
            value=None,
            step=step,
            placeholder=unset,
            key=keys[name],
            on_change=apply,
            width=140,
        )

    with st.container(horizontal=True):
        number("window", "Window", 128, f"{info.window:,}", 1024)
        number("turns", "Last turns only", 0, "All", 1)
        number("budget", "Token budget", 1, "None", 256)
    if (window := context.window_of(speaker, info)) < (speaker.memory.window or 0):
        st.caption(f"This model takes at most {window:,} tokens.")
    st.toggle("Summarise what falls out", key=keys["summarise"], on_change=apply)


def _summary(session: Session, summary: Message) -> None:
    key = state.bind(f"summary-{summary.id}", summary.text)
    st.text_area(
        f"Summary · about {tokens.count(summary.text):,} tokens",
        key=key,
        height=140,
        on_change=problems.reported(lambda: session.edit(summary.id, st.session_state[key])),
    )
