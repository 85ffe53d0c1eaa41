"""The Usage page's charts of one conversation, turn by turn."""

from collections import Counter
from datetime import datetime

import altair as alt
import pandas as pd
import streamlit as st

from duologue import captions, usage
from duologue.store import Listing
from duologue.ui import clock, state
from duologue.ui.history import title_of
from duologue.ui.text import plain

#: How many of the latest conversations are offered.
CHOICES = 500

_COLOURS = ("#7d6ee0", "#2a9d8f", "#e08a2b")


def draw(recent: list[Listing]) -> None:
    labels = _labels(recent)
    ids = [listing.id for listing in recent]
    wanted = st.query_params.get("c", "")
    start = ids.index(wanted) if wanted in ids else 0
    chosen = st.selectbox("Conversation", ids, start, labels.__getitem__)
    calls = usage.table(state.workspace().store.usage.rows(chosen), clock.zone())
    if calls.empty:
        st.info("This conversation has no token counts yet.", icon=":material/bar_chart:")
        return
    turns = usage.by_turn(calls)
    st.markdown(_story(turns))
    _charts(usage.bars(turns))
    notes = {
        "The split between resent and new is worked out from the counts.": True,
        "Paler bars are estimates.": turns["estimated"].any(),
        "Each bar is the mean of several turns.": len(turns) > usage.BARS,
        "Some of these counts came from another app.": turns["imported"].any(),
    }
    st.caption(" ".join(note for note, applies in notes.items() if applies))


def _labels(recent: list[Listing]) -> dict[str, str]:
    """A select box knows its options by their labels, so no two may be the same."""
    zone, seen, labels = clock.zone(), Counter[str](), {}
    for listing in recent:
        when = datetime.fromtimestamp(max(listing.updated, 0), zone)
        label = f"{title_of(listing)[:80]} · {when.day} {when:%b %Y}"
        seen[label] += 1
        labels[listing.id] = label if seen[label] == 1 else f"{label} · {seen[label]}"
    return labels


def _story(turns: pd.DataFrame) -> str:
    sent, received = turns["input_tokens"].sum(), turns["output_tokens"].sum()
    counts = plain(captions.counts(sent, received, bool(turns["estimated"].any())))
    if resent := turns[usage.PARTS[0]].sum():
        return f"{counts}. About **{resent / sent:.0%}** of the input had been sent before."
    return f"{counts}. Send another message to see the input grow."


def _charts(bars: pd.DataFrame) -> None:
    legend = alt.Legend(orient="bottom", title=None)
    base = alt.Chart(bars, height=300).encode(
        color=alt.Color("part:N", legend=legend).scale(domain=usage.PARTS, range=_COLOURS),
        order="order:Q",
        x=alt.X("turn:O", title="Turn").axis(labelAngle=0, labelOverlap=True, labelSeparation=8),
    )
    each = base.mark_bar().encode(
        y=alt.Y("tokens:Q", title=None),
        opacity=alt.when("datum.estimated").then(alt.value(0.5)).otherwise(alt.value(1)),
        tooltip=["turn:O", "part:N", alt.Tooltip("tokens:Q", format=","), "estimated:N"],
    )
    so_far = base.mark_bar().encode(
        y=alt.Y("total:Q", title=None),
        tooltip=["turn:O", "part:N", alt.Tooltip("total:Q", format=",")],
    )
    charts = {"Tokens in each turn": each, "Tokens billed so far": so_far}
    for column, (title, chart) in zip(st.columns(2), charts.items(), strict=True):
        column.altair_chart(chart.properties(title=title), alt=title)
