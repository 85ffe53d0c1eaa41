"""The sidebar of a duet that has begun: each side's settings and window, and the downloads."""

from collections.abc import Callable, Mapping
from functools import partial

import streamlit as st

from duologue import formats
from duologue.domain import captions
from duologue.domain.conversation import Conversation
from duologue.domain.message import SpeakerId
from duologue.formats.chats import html_page, markdown, native
from duologue.request.fit import Plan
from duologue.scenes import metrics
from duologue.scenes.session import SceneSession
from duologue.ui import state
from duologue.ui.duet import scenario_shelf
from duologue.ui.duet.scenario_form import Form
from duologue.ui.widgets import dialogs, meter, problems, speaker, status, tabs
from duologue.ui.widgets.avatar import emoji
from duologue.ui.widgets.text import plain


def draw(duet: SceneSession, plans: Mapping[SpeakerId, Plan]) -> None:
    with st.sidebar.container(horizontal=True, gap="xsmall", wrap=False):
        new = partial(state.hold, SceneSession, None)
        st.button("New duet", "new", icon=":material/add:", width="stretch", on_click=new)
        _downloads(duet)
    with tabs.tabs(duet):
        for side in duet.conversation.speakers:
            with st.container(key=f"player-{side}", gap="xsmall"):
                _player(duet, side, plans.get(side))
        status.totals(duet)
        with st.container(gap=None):
            st.button(
                "Premise, secrets and ending",
                icon=":material/tune:",
                type="tertiary",
                on_click=partial(_scene_dialog, duet),
            )
            st.button(
                "Save as a scenario",
                icon=":material/bookmark_add:",
                type="tertiary",
                on_click=lambda: scenario_shelf.save_dialog(duet.as_played()),
            )


def _player(duet: SceneSession, side: SpeakerId, plan: Plan | None) -> None:
    cast = duet.conversation.speakers[side]
    st.markdown(f"{emoji(cast.persona)} **{plain(cast.persona.name)}**")
    used = metrics.spent(duet.conversation, side)
    st.caption(plain(captions.counts(used.input_tokens, used.output_tokens, used.estimated)))
    meter.popover(duet, side, plan)
    with st.expander("Model and prompt", type="compact", key=f"settings-{side}"):
        key = f"{duet.conversation.id}-{side}"
        speaker.controls(cast, key, partial(duet.recast, side), partial(duet.latest, side))


def _downloads(duet: SceneSession) -> None:
    def offer(label: str, write: Callable[[Conversation], str], suffix: str, mime: str) -> None:
        st.download_button(
            label,
            lambda: write(duet.conversation.snapshot()),
            formats.file_name(duet.conversation.title, suffix),
            mime,
            on_click="ignore",
            type="tertiary",
        )

    with st.popover("Download", icon=":material/download:"), st.container(gap=None):
        offer("JSON, with everything", native.dumps, ".json", "application/json")
        offer("Markdown script", markdown.dumps, ".md", "text/markdown")
        offer("Web page to share", html_page.dumps, ".html", "text/html")
        with_secrets = partial(html_page.dumps, secrets=True)
        offer("Web page, with prompts and secrets", with_secrets, ".html", "text/html")


@dialogs.dialog("Premise, secrets and ending", "medium")
def _scene_dialog(duet: SceneSession) -> None:
    def change(side: SpeakerId | None, **changes: object) -> None:
        scenario = duet.scenario
        duet.revise(scenario.recast(side, **changes) if side else scenario.altered(**changes))

    names = {side: cast.persona.name for side, cast in duet.conversation.speakers.items()}
    form = Form(duet.scenario, names, change, duet.conversation.id)
    problems.show_reported()
    form.story()
    form.ending()
    st.caption("A change applies from the next turn.")
    if st.button("Done", type="primary"):
        dialogs.close()
