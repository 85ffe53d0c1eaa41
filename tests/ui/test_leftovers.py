import gc

from streamlit.testing.v1 import AppTest


def page():
    """Each run has a new button, whose callback holds something."""
    import weakref

    import streamlit as st

    from duologue.ui import leftovers

    class Held:
        def click(self):
            st.session_state["clicks"] += 1

    held = Held()
    st.session_state.setdefault("alive", weakref.WeakSet()).add(held)
    st.button("Next", key=f"next-{st.session_state.setdefault('clicks', 0)}", on_click=held.click)
    if st.session_state["clicks"] in (0, 10):
        st.text_input("Search", key="search", persist_state="session")
    leftovers.sweep()


def test_widgets_that_have_gone_let_go_of_what_they_held():
    app = AppTest.from_function(page, default_timeout=60).run()
    app.text_input("search").input("kept").run()
    for _ in range(10):
        app.button[0].click().run()
    gc.collect()
    assert app.session_state["clicks"] == 10
    assert len(app.session_state["alive"]) <= 2
    assert app.text_input("search").value == "kept"
