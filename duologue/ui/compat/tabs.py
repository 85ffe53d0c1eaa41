"""Reaching one browser tab from another's script run. There is no public way to."""

from streamlit import runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx


def this_tab() -> str:
    context = get_script_run_ctx()
    assert context
    return context.session_id


def sign_out(tab: str) -> None:
    """Take its person away from a tab, and have it drawn again. Any thread may call this."""
    server = runtime.get_instance()
    server.clear_user_info_for_session(tab)
    if session := server.get_app_session(tab):
        server._get_async_objs().eventloop.call_soon_threadsafe(session.request_rerun, None)
