"""The drop zone: read the files, show what they hold, and store what the user chooses."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import streamlit as st
from streamlit.delta_generator import DeltaGenerator
from streamlit.runtime.uploaded_file_manager import UploadedFile

from duologue import formats
from duologue.domain.connection import Connection
from duologue.errors import FormatError, LimitError
from duologue.formats import Found, Item, limits
from duologue.library import importer
from duologue.library.importer import Imported
from duologue.ui import state
from duologue.ui.personas.import_preview import choose, counted, notes
from duologue.ui.widgets import problems
from duologue.ui.widgets.text import plain

_HELP = (
    "Personas: TOML, character cards, Modelfiles, prompt tables, plain text. Conversations: "
    "Duologue, ChatGPT, OpenAI, ShareGPT, Open WebUI, SillyTavern, Bedrock. Scenarios too."
)


@dataclass
class _Zone:
    round: int = 0  # A new one empties the uploader, which frees its files.
    read: dict[str, Found | str] = field(default_factory=dict)  # By upload: its items or its fault.
    results: list[Imported] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    def clear(self) -> None:
        self.round += 1
        self.read, self.results, self.left_out = {}, [], []


def drop_zone(key: str, panel: DeltaGenerator | None = None) -> None:
    """Draw the uploader here, and what follows from it in `panel`, or else beneath it."""
    zone: _Zone = st.session_state.setdefault(f"zone-{key}", _Zone())
    limit = limits.FILE if state.workspace().trusted else limits.VISITOR_FILE
    files = st.file_uploader(
        "Drop personas and conversations here to import them",
        accept_multiple_files=True,
        key=f"files-{key}-{zone.round}",
        help=_HELP,
        max_upload_size=limit // limits.MB,
    )
    with panel or st.container():
        zone.read = {f.file_id: zone.read.get(f.file_id) or _read(f, limit) for f in files}
        if files:
            _preview(zone, files, key)
        elif zone.results:
            _report(zone, key)


def _read(file: UploadedFile, limit: int) -> Found | str:
    with _progress(f"Reading {plain(file.name)}") as advance:
        try:
            return formats.read(file.getvalue(), file.name, advance, limit)
        except (FormatError, LimitError) as error:
            return str(error)


@contextmanager
def _progress(label: str) -> Iterator[Callable[[float], None]]:
    bar, shown = st.progress(0, label), 0

    def advance(share: float) -> None:
        nonlocal shown
        if (percent := int(share * 100)) > shown:
            bar.progress(shown := percent, label)

    try:
        yield advance
    finally:
        bar.empty()


def _preview(zone: _Zone, files: Sequence[UploadedFile], key: str) -> None:
    items: list[Item] = []
    left_out: list[str] = []
    titles: dict[str, None] = {}
    for file in files:
        found = zone.read[file.file_id]
        if isinstance(found, str):
            problems.show(found)
            continue
        items += found.items
        left_out += [f"{file.name}: {cause}" for cause in found.left_out]
        titles |= dict.fromkeys(found.formats)
    if not items:
        return
    with st.container(border=True, key=f"preview-{key}"):
        st.markdown(f"**Found {counted(item.kind for item in items)}** · {', '.join(titles)}")
        chosen = choose(items, f"{key}-{hash(tuple(zone.read))}")
        notes("Left out", left_out)
        keyed = any(isinstance(item.value, Connection) and item.value.key for item in chosen)
        save_keys = (
            keyed
            and state.workspace().trusted
            and st.checkbox(
                "Save the keys on this computer",
                help="Otherwise they last until this tab is closed.",
            )
        )
        with st.container(horizontal=True, gap="xsmall"):
            label = f"Import {len(chosen):,}" if len(items) > 1 else "Import"
            go = st.button(label, f"import-{key}", type="primary", disabled=not chosen)
            st.button("Cancel", f"cancel-{key}", on_click=zone.clear)
        if go:
            with problems.shown(), _progress("Importing") as advance:
                results = importer.store(state.workspace(), chosen, advance, save_keys)
                faults = [found for found in zone.read.values() if isinstance(found, str)]
                zone.clear()
                zone.results, zone.left_out = results, faults + left_out
                st.rerun()


def _report(zone: _Zone, key: str) -> None:
    results = zone.results
    added = [result.kind for result in results if result.changed]
    with st.container(border=True, key=f"report-{key}"):
        if added:
            st.success(f"Imported {counted(added)}.", icon=":material/check:")
        else:
            st.info("Nothing new was imported.", icon=":material/info:")
        notes("Notes", [f"{r.name}: {warning}" for r in results for warning in r.warnings])
        notes("Left out", zone.left_out)
        with st.container(horizontal=True, gap="xsmall"):
            _offer_to_open(results, key)
            st.button("Done", f"done-{key}", on_click=zone.clear)


def _offer_to_open(results: list[Imported], key: str) -> None:
    first = next((r for r in results if r.kind in ("persona", "conversation")), None)
    if not first:
        return
    verb = "Chat with" if first.kind == "persona" else "Open"
    if not st.button(f"{verb} {plain(first.name[:40])}", f"open-{key}", type="primary"):
        return
    if first.kind == "persona":
        state.start_chat(first.id)
    conversation, _ = state.workspace().store.conversations.load(first.id)
    state.open_conversation(first.id, conversation.kind)
