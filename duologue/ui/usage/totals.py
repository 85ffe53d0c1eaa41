"""The Usage page's totals for a period: by model, by persona and by day."""

from collections.abc import Hashable, Mapping
from datetime import datetime, time, timedelta
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from duologue.domain import captions
from duologue.library import usage
from duologue.ui import state
from duologue.ui.widgets import clock
from duologue.ui.widgets.text import plain

_PERIODS = {"Today": 1, "7 days": 7, "30 days": 30, "All time": None}
_GROUPS = {"Model": "model", "Persona": "name", "Day": "day"}
_UNNAMED = {"model": "(unknown)", "name": "(deleted conversations)"}

Sums = Mapping[Hashable, Any]


def draw() -> None:
    bar = st.container(horizontal=True, horizontal_alignment="distribute")
    period = bar.segmented_control(
        "Period", list(_PERIODS), default="30 days", required=True, label_visibility="collapsed"
    )
    rows = state.workspace().store.usage.rows(since=_start(_PERIODS[period]))
    calls = usage.spent(usage.table(rows, clock.zone()))
    bar.download_button(
        "Download CSV",
        partial(usage.to_csv, calls),
        "usage.csv",
        "text/csv",
        icon=":material/download:",
        on_click="ignore",
        disabled=calls.empty,
    )
    if calls.empty:
        st.info("No model was called in this period.", icon=":material/calendar_today:")
        return
    _headline(usage.totals(calls, "imported").to_dict("records")[0])
    tabs = st.tabs([f"By {label.lower()}" for label in _GROUPS])
    for tab, (label, column) in zip(tabs, _GROUPS.items(), strict=True):
        with tab:
            _table(usage.totals(calls, column), label, column)
    st.caption(
        "Stopped replies, discarded versions, summaries and checks all count; chats imported "
        "from other apps do not. A ~ marks an estimate. Costs come from list prices."
    )


def _start(days: int | None) -> float:
    """The viewer's midnight at the start of a period that ends today."""
    if days is None:
        return 0
    zone = clock.zone()
    first = datetime.now(zone).date() - timedelta(days=days - 1)
    return datetime.combine(first, time(), zone).timestamp()


def _headline(sums: Sums) -> None:
    with st.container(horizontal=True, key="usage-figures"):
        for label, figure in _figures(sums).items():
            st.metric(label, plain(figure), border=True)
    if sums["unpriced"]:
        st.caption(f"No price is known for {sums['unpriced']:,} of these calls.")


def _table(sums: pd.DataFrame, label: str, column: str) -> None:
    ordered = sums[::-1] if column == "day" else sums.sort_values("input_tokens", ascending=False)
    rows = [
        {label: str(key) or _UNNAMED[column], **_figures(row)}
        for key, row in ordered.to_dict("index").items()
    ]
    height: Any = 400 if len(rows) > 10 else "content"
    st.table(pd.DataFrame(rows).map(plain), border="horizontal", hide_index=True, height=height)


def _figures(sums: Sums) -> dict[str, str]:
    about = "~" if sums["estimated"] else ""
    return {
        "Calls": f"{sums['calls']:,}",
        "Input tokens": f"{about}{sums['input_tokens']:,}",
        "Output tokens": f"{about}{sums['output_tokens']:,}",
        "Estimated cost": _cost(sums),
    }


def _cost(sums: Sums) -> str:
    """Calls with no known price never pass for free."""
    known = captions.cost(sums["cost"]) if sums["cost"] > 0 else ""
    if sums["unpriced"]:
        return f"{known} or more" if known else "Unknown"
    return known or "Free"
