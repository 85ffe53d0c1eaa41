"""The list of past chats and duets: search, open, rename and delete."""

from datetime import date, datetime
from itertools import groupby

import streamlit as st

from duologue.engine import session
from duologue.errors import FormatError
from duologue.store import Listing
from duologue.store.search import QUERY_LIMIT, RESULT_LIMIT
from duologue.ui import state
from duologue.ui.transcript import paging
from duologue.ui.widgets import clock, dialogs, problems
from duologue.ui.widgets.text import plain

_PAGE = 20
_ICONS = {"chat": ":material/chat_bubble:", "duet": ":material/theater_comedy:"}


def title_of(listing: Listing) -> str:
    return listing.title.strip() or f"New {listing.kind}"


@st.fragment
def history_list(open_id: str | None) -> None:
    """Typing in the search box reruns only this."""
    query = st.text_input(
        "Search history",
        key="history-query",
        type="search",
        placeholder="Search history",
        label_visibility="collapsed",
        max_chars=QUERY_LIMIT,
        live="150ms",
        persist_state="session",
        on_change=_show,
        args=(_PAGE,),
    ).strip()
    shown = st.session_state.get("history-shown", _PAGE)
    with st.container(key="history", gap="xxsmall"), problems.shown():
        stored = state.workspace().store.conversations
        found = stored.search(query, shown + 1) if query else stored.recent(shown + 1)
        if query:
            _results(found[:shown], query, open_id)
        else:
            _by_day(found[:shown], open_id)
        if len(found) > shown:
            st.button("Show more", type="tertiary", on_click=_show, args=(shown + _PAGE,))
        elif query and len(found) == RESULT_LIMIT:
            st.caption("There may be more. Add a word to narrow the search.")


def _show(count: int) -> None:
    st.session_state["history-shown"] = count


def _results(found: list[Listing], query: str, open_id: str | None) -> None:
    if not found:
        st.caption(f"Nothing matches “{plain(query)}”. Try fewer words.")
    for listing in found:
        _row(listing, open_id)


def _by_day(found: list[Listing], open_id: str | None) -> None:
    if not found:
        st.caption("Your chats and duets will be listed here, from their first message.")
    zone = clock.zone()
    today = datetime.now(zone).date()

    def period(listing: Listing) -> str:
        return _period(clock.day(listing.updated, zone), today)

    for heading, listings in groupby(found, period):
        st.caption(f"**{heading}**")
        for listing in listings:
            _row(listing, open_id)


def _period(day: date, today: date) -> str:
    age = (today - day).days
    if age < 2:
        return "Yesterday" if age == 1 else "Today"
    return "Past week" if age < 8 else f"{day:%B %Y}"


def _row(listing: Listing, open_id: str | None) -> None:
    key = f"past-{'open' if listing.id == open_id else 'shut'}-{listing.id}"
    title = plain(title_of(listing)[:120])
    with st.container(key=key, horizontal=True, wrap=False, gap=None):
        opened = st.button(
            title,
            key=f"open-{listing.id}",
            icon=_ICONS[listing.kind],
            type="tertiary",
            width="stretch",
        )
        chosen = st.menu_button(
            f"Rename or delete {title}",
            ["Rename", "Delete"],
            key=f"icon-past-{listing.id}",
            icon=":material/more_horiz:",
            type="tertiary",
        )
    if listing.snippet:
        st.caption(plain(listing.snippet))
    if opened:
        paging.seek(listing.id, listing.match)
        state.open_conversation(listing.id, listing.kind)
    if chosen:
        (_rename if chosen == "Rename" else _delete)(listing)
        st.rerun()


@dialogs.dialog("Rename")
def _rename(listing: Listing) -> None:
    with st.form("rename", border=False):
        title = st.text_input("Title", listing.title[:200], max_chars=200)
        if not st.form_submit_button("Save", type="primary"):
            return
    if not title.strip():
        raise FormatError("A title cannot be blank.")
    session.rename(state.workspace(), listing.id, title)
    dialogs.close()


@dialogs.dialog("Delete for good?")
def _delete(listing: Listing) -> None:
    st.markdown(
        f"“{plain(title_of(listing)[:200])}” and all its versions will be erased. "
        "This cannot be undone."
    )
    with st.container(horizontal=True, horizontal_alignment="right"):
        cancelled = st.button("Cancel")
        confirmed = st.button("Delete", type="primary", icon=":material/delete:")
    if confirmed:
        with st.spinner("Erasing every trace…"):
            session.delete(state.workspace(), listing.id)
    if confirmed or cancelled:
        dialogs.close()
