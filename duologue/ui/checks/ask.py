"""One typed message, answered by every variant at once."""

import streamlit as st

from duologue.domain import captions
from duologue.domain.message import Message
from duologue.engine.session import check_text
from duologue.errors import NotFoundError
from duologue.lab.checks.plan import Plan, Variant
from duologue.ui import state
from duologue.ui.checks import replies, runs
from duologue.ui.checks.runs import Shown
from duologue.ui.widgets import models, problems
from duologue.ui.widgets.text import markdown, plain


def draw(variants: tuple[Variant, ...], key: str) -> None:
    """The box, and the answers to the last message sent from it."""
    box, last = f"check-message-{key}", f"check-asked-{key}"

    @problems.reported
    def send() -> None:
        text = st.session_state[box]
        check_text(text)
        if text.strip():
            plan = Plan(variants=variants, message=text, user_name=state.workspace().user_name())
            st.session_state[last] = runs.start(plan)

    st.subheader("Ask them all", anchor=False)
    with st.form(f"check-ask-{key}", border=False), st.container(horizontal=True, wrap=False):
        st.text_input(
            "A message for every variant",
            placeholder=f"One message, {len(variants)} calls",
            label_visibility="collapsed",
            key=box,
        )
        st.form_submit_button("Send", icon=":material/send:", on_click=send)
    if run_id := st.session_state.get(last):
        try:
            answers(runs.load(run_id))
        except NotFoundError:
            del st.session_state[last]


def answers(shown: Shown) -> None:
    results, work, was_running = shown.results, shown.work, shown.running

    def side_by_side() -> None:
        with replies.columns(results):
            for at, variant in enumerate(results.plan.variants):
                with st.container(key=f"check-said-{at}", border=True, gap="xsmall"):
                    st.markdown(f"**{plain(variant.label)}**")
                    if was_running and work:
                        writing = work.prober.latest.get(at)
                        text = markdown(writing.text) if writing else ""
                        st.markdown(text or ":shimmer[Waiting for the model…]", anchors=False)
                        continue
                    for answer in results.select(variant=at):
                        replies.reply(results, answer)
                        st.caption(
                            plain(captions.receipt(Message(speaker="a", receipt=answer.receipt)))
                        )

    if was_running and work:
        models.rerun_after(lambda: shown.running, side_by_side)
        st.button("Stop", key="check-stop-asking", icon=":material/stop:", on_click=work.job.stop)
    else:
        side_by_side()
