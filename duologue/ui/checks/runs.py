"""Which run of checks a tab has open."""

import streamlit as st

from duologue.lab.checks import archive
from duologue.lab.checks.batch import CheckBatch
from duologue.ui.batches import BatchPage

RUNS = BatchPage(
    "run",
    CheckBatch,
    archive.load,
    standing=lambda head: f"{head.passed:,} of {head.decided:,} passed" if head.decided else "",
)


def turn_to(persona_id: str) -> None:
    """Have the page next show the set-up for a persona that has just been changed."""
    st.session_state.update({"run-address": {}, "check-changed": persona_id})
