"""The browser's next message arrives while a click or an edit is being carried out."""

import pytest
from streamlit.runtime.scriptrunner import script_runner
from streamlit.testing.v1 import AppTest

from duologue.ui.compat import interruptions


def page():
    import threading

    import streamlit as st
    from streamlit.proto.WidgetStates_pb2 import WidgetStates
    from streamlit.runtime.scriptrunner import RerunData, get_script_run_ctx

    done = st.session_state.setdefault("done", [])

    def work(name):
        request = get_script_run_ctx().script_requests.request_rerun
        browser = threading.Thread(target=request, args=[RerunData(widget_states=WidgetStates())])
        browser.start()
        browser.join()
        st.session_state["done"].append(name)

    st.text_input("Name", on_change=work, args=["edit"])
    if st.button("Save"):
        work("click")
        st.rerun()
        done.append("past its own rerun")
    if not done and st.session_state.pop("drawing", False):
        work("drawing")


@pytest.fixture
def shown(monkeypatch):
    monkeypatch.setattr(script_runner, "ScriptRequests", script_runner.ScriptRequests)
    interruptions.spare_input()
    return AppTest.from_function(page, default_timeout=60).run()


def test_an_edits_callback_runs_to_its_end(shown):
    assert shown.text_input[0].input("Owl").run().session_state["done"] == ["edit"]


def test_a_click_is_carried_out_and_may_still_rerun_the_page(shown):
    assert shown.button[0].click().run().session_state["done"] == ["click"]


def test_long_work_gives_way(shown, monkeypatch):
    monkeypatch.setattr(interruptions, "PATIENCE_SECONDS", 0)

    assert shown.button[0].click().run().session_state["done"] == []


def test_a_run_that_only_draws_gives_way(shown):
    shown.session_state["drawing"] = True

    assert shown.run().session_state["done"] == []
