"""Tokens and repetition by turn, with the curveballs marked."""

import streamlit as st

from duologue.duet import DuetSession, figures
from duologue.ui import dialogs

_CHARTS = {
    "input_tokens": (
        "Tokens sent",
        "Each side is sent the scene so far, until its window is full.",
    ),
    "output_tokens": ("Tokens written", "The length of each line."),
    "repetition": ("Repetition", "The share of a line's phrases that the last four turns had."),
}


@dialogs.dialog("Tokens and repetition", "medium")
def dialog(duet: DuetSession) -> None:
    import altair as alt

    conversation = duet.conversation
    points = [point._asdict() for point in figures.by_turn(conversation)]
    thrown = [
        {"turn": turn + 0.5, "Curveball": text[:200]}
        for turn, text in figures.curveballs(conversation)
    ]
    names = [cast.persona.name for cast in conversation.speakers.values()]
    turns = alt.X("turn:Q", title="Turn").scale(domain=[0.5, len(points) + 0.5], nice=False)
    turns = turns.axis(tickMinStep=1, format="d", title=None)
    marks = (
        alt.Chart(alt.InlineData(thrown))
        .mark_rule(color="#d1608c", strokeDash=[4, 3], strokeWidth=2)
        .encode(turns, tooltip="Curveball:N")
    )
    st.caption("By turn. A dashed line is a curveball; point at it to read it.")
    for field, (title, meaning) in _CHARTS.items():
        form = ".0%" if field == "repetition" else ",d"
        scale = alt.Scale(domain=[0, 1]) if field == "repetition" else alt.Scale()
        legend = alt.Legend(orient="top", title=None) if field == "input_tokens" else None
        lines = (
            alt.Chart(alt.InlineData([point for point in points if point[field] is not None]))
            .mark_line(point=len(points) <= 100)
            .encode(
                turns,
                alt.Y(f"{field}:Q", title=None, scale=scale).axis(format=form, tickCount=3),
                alt.Color("speaker:N", scale=alt.Scale(domain=names), legend=legend),
                tooltip=[
                    "turn:Q",
                    "speaker:N",
                    alt.Tooltip(f"{field}:Q", title=title, format=form),
                ],
            )
        )
        st.markdown(f"**{title}** :gray[{meaning}]")
        st.altair_chart(lines + marks, height=180 if legend else 140, alt=f"{title} by turn")
