import gc

from streamlit.testing.v1 import AppTest


def page():
    """Each run has a new button, whose callback holds something."""
    import weakref

    import streamlit as st

    from duologue.ui.compat import leftovers

    class Held:
        def click(self):
            st.session_state["clicks"] += 1

    held = Held()
    st.session_state.setdefault("alive", weakref.WeakSet()).add(held)
    st.button("Next", key=f"next-{st.session_state.setdefault('clicks', 0)}", on_click=held.click)
    st.session_state["bound"] = st.session_state.get("chosen", 0)
    st.slider("Bound", key="bound", on_change=lambda: st.session_state.update(chosen=7))
    if st.session_state["clicks"] in (0, 10):
        st.text_input("Search", key="search", persist_state="session")
    leftovers.drop_widgets()


def test_widgets_that_have_gone_let_go_of_what_they_held():
    app = AppTest.from_function(page, default_timeout=60).run()
    app.text_input("search").input("kept").run()
    for _ in range(10):
        app.button[0].click().run()
    app.slider("bound").set_value(3).run()
    gc.collect()
    assert app.session_state["chosen"] == 7
    assert app.session_state["clicks"] == 10
    assert len(app.session_state["alive"]) == 1
    assert app.text_input("search").value == "kept"


def test_a_page_is_not_drawn_inside_a_container_left_open():
    def after_a_fragment():
        import streamlit as st

        from duologue.ui.compat import leftovers

        st.expander("A fragment's place").__enter__()
        leftovers.leave_containers()
        st.text("The page")

    app = AppTest.from_function(after_a_fragment, default_timeout=60).run()
    assert (len(app.main.text), len(app.expander[0].text)) == (1, 0)
