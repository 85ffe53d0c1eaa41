"""How a run came about, which Streamlit knows but does not say."""

from streamlit.runtime.scriptrunner import get_script_run_ctx


def by_back_or_forward() -> bool:
    context = get_script_run_ctx()
    return bool(context and context.is_history_navigation)
