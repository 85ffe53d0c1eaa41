"""Duologue's web app. Start it with `streamlit run app.py`, or with `duologue`."""

import streamlit as st
from starlette.middleware import Middleware

from duologue import launcher
from duologue.server import feed
from duologue.ui import shell, visitor
from duologue.ui.compat.ticks import DropEchoes


def main() -> None:
    shell.run()


app = st.App(
    main,
    routes=[feed.route(st.get_option("server.baseUrlPath"))],
    middleware=[launcher.guard(), Middleware(DropEchoes)],
    lifespan=launcher.lifespan,
    on_script_error=visitor.show_error,
)
