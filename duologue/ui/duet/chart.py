"""Tokens and repetition by turn, with the curveballs marked."""

import math

import streamlit as st

from duologue.formats.html import speakers
from duologue.scenes import metrics
from duologue.scenes.session import SceneSession
from duologue.ui.widgets import charts, dialogs

_CHARTS = {
    "input_tokens": (
        "Tokens sent",
        "Each speaker is sent the scene so far, until its window is full.",
    ),
    "output_tokens": ("Tokens written", "The length of each line."),
    "repetition": ("Repetition", "The share of a line's phrases that the last four turns had."),
}


@dialogs.dialog("Tokens and repetition", "medium")
def dialog(duet: SceneSession) -> None:
    conversation = duet.conversation
    points = [point._asdict() for point in metrics.by_turn(conversation)]
    thrown = [
        {"turn": turn + 0.5, "Curveball": text[:200]}
        for turn, text in metrics.curveballs(conversation)
    ]
    names = [cast.persona.name for cast in conversation.speakers.values()]
    colours = {"domain": names, "range": [*speakers.colours(conversation).values()]}
    turn = {"field": "turn", "type": "quantitative"}
    across = {
        **turn,
        "scale": {"domain": [0.5, len(points) + 0.5], "nice": False},
        "axis": {"tickMinStep": 1, "format": "d", "title": None},
    }
    marks = {
        "data": {"values": thrown},
        "mark": {"type": "rule", "color": "#d1608c", "strokeDash": [4, 3], "strokeWidth": 2},
        "encoding": {"x": across, "tooltip": {"field": "Curveball"}},
    }
    st.caption("By turn. A dashed line is a curveball; point at it to read it.")
    for field, (title, meaning) in _CHARTS.items():
        share = field == "repetition"
        amount, form = {"field": field, "type": "quantitative"}, ".0%" if share else ",d"
        legend = (
            {"orient": "top", "title": None, "columns": 3, "labelLimit": 80}
            if field == "input_tokens"
            else None
        )
        lines = {
            "mark": {"type": "line", "point": len(points) <= 100},
            "encoding": {
                "x": across,
                "y": {
                    **amount,
                    "scale": {"domain": [0, 1]} if share else {},
                    "axis": {"format": form, "tickCount": 3, "title": None},
                },
                "color": {"field": "speaker", "scale": colours, "legend": legend},
                "tooltip": [turn, {"field": "speaker"}, {**amount, "title": title, "format": form}],
            },
        }
        st.markdown(f"**{title}** :gray[{meaning}]")
        charts.draw(
            [point for point in points if point[field] is not None],
            {"layer": [lines, marks]},
            height=155 + 30 * math.ceil(len(names) / 3) if legend else 140,
            alt=f"{title} by turn",
        )
