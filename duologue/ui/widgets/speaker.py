"""The controls for one speaker: model, temperature, reply limit and system prompt."""

from collections.abc import Callable

import streamlit as st

from duologue.domain.conversation import Speaker
from duologue.domain.lorebook import Lorebook
from duologue.providers.base import ModelInfo
from duologue.ui import state
from duologue.ui.widgets import dialogs, fields, forms, models, problems, undo

#: Takes the fields of a Speaker that the user has changed.
Change = Callable[..., None]

_SHOWN = 3000  # Characters of a persona's examples or lore.


def controls(
    speaker: Speaker,
    key: str,
    change: Change,
    latest: Callable[[], Speaker] | None = None,
    *,
    prompt_height: int = 150,
) -> None:
    """Draw the controls. One that the model cannot take is disabled, and says so.

    Give `latest` if another tab can change the speaker, so that its prompt is not overwritten.
    """
    workspace, current = state.workspace(), latest or (lambda: speaker)
    info = workspace.models.known(speaker.model)

    def pick(model: str) -> None:
        change(model=model)
        workspace.choose_model(model)

    models.model_picker("Model", speaker.model, f"model-{key}", pick)

    with st.container(horizontal=True, wrap=False):
        _limits(speaker, info, key, change)

    def write(text: str) -> None:
        nonlocal speaker
        change(persona=current().persona.model_copy(update={"system": text}))
        speaker = current()

    def rewrite(mine: str) -> None:
        if (theirs := current().persona.system) in (speaker.persona.system, mine):
            write(mine)
        else:
            _conflict_dialog(mine, theirs, write)

    st.text_area(
        _label("System prompt", info.takes_system),
        speaker.persona.system,
        **fields.bound(f"system-{key}", speaker.persona.system, rewrite),
        height=prompt_height,
        help="The instructions sent before every message. An edit applies from the next turn.",
    )
    _also_sent(current, speaker, key, change)


def _limits(speaker: Speaker, info: ModelInfo, key: str, change: Change) -> None:
    unset = " · not set" if speaker.temperature is None else ""
    shown = state.TEMPERATURE if speaker.temperature is None else speaker.temperature
    st.slider(
        _label("Temperature" + unset, info.takes_temperature),
        0.0,
        max(info.max_temperature, shown),
        float(shown),
        step=0.05,
        **fields.bound(f"temperature-{key}", float(shown), lambda new: change(temperature=new)),
        disabled=not info.takes_temperature,
        help="Low is steady and repeatable. High is surprising.",
    )

    fields.optional_number(
        _label("Reply limit", info.takes_max_tokens),
        speaker.max_tokens,
        f"max_tokens-{key}",
        lambda limit: change(max_tokens=limit),
        placeholder="No limit",
        width=96,
        disabled=not info.takes_max_tokens,
        help="The most tokens in one reply. A token is about three quarters of a word.",
    )


def _also_sent(current: Callable[[], Speaker], speaker: Speaker, key: str, change: Change) -> None:
    """What goes to the model besides the prompt, so that a rewritten prompt has no unseen rival."""
    persona = speaker.persona
    examples = [f"{each.user}\n→ {each.assistant}" for each in persona.examples]
    lore = [entry.content for entry in persona.lore.entries]
    parts: list[tuple[str, object, list[str]]] = [
        ("examples", (), examples),
        ("reminder", "", [persona.reminder] if persona.reminder.strip() else []),
        ("lore", Lorebook(), lore),
    ]
    parts = [part for part in parts if part[2]]
    if not parts:
        return

    def put(field: str, value: object) -> None:
        change(persona=current().persona.model_copy(update={field: value}))

    @problems.reported
    def clear(field: str, empty: object) -> None:
        put(field, empty)
        undo.offer(f"Cleared the {field}.", lambda: put(field, getattr(persona, field)))

    listed = ", ".join(field for field, _, _ in parts)
    with st.expander(f"Also sent: {listed}", type="compact", key=f"also-sent-{key}"):
        for field, empty, texts in parts:
            st.text("\n\n".join(texts)[:_SHOWN])
            st.button(
                f"Clear the {field}",
                forms.once(f"clear-{field}-{key}"),
                icon=":material/backspace:",
                type="tertiary",
                on_click=clear,
                args=(field, empty),
            )


@dialogs.dialog("This prompt was changed elsewhere", "medium")
def _conflict_dialog(mine: str, theirs: str, write: Callable[[str], None]) -> None:
    st.caption("Another tab or command has changed it to this, since you last saw it.")
    st.code(theirs, language=None, wrap_lines=True)
    with st.form("conflict", enter_to_submit=False, border=False):
        text = st.text_area("Yours", mine, height=200)
        with st.container(horizontal=True, horizontal_alignment="right"):
            if st.form_submit_button("Keep the other"):
                dialogs.close()
            if st.form_submit_button("Use mine", type="primary"):
                write(text)
                dialogs.close()


def _label(name: str, applies: bool) -> str:
    return name if applies else f"{name} :orange-badge[Does not apply]"
