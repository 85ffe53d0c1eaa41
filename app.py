"""Duologue's web app. Start it with `streamlit run app.py`, or with `duologue`."""

import streamlit as st

from duologue import launcher
from duologue.ui import shell


def main() -> None:
    shell.run()


app = st.App(main, middleware=[launcher.guard()], lifespan=launcher.lifespan)
