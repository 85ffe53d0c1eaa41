"""Lets go of widgets that have left the page.

Streamlit drops such a widget's value, but keeps its callback for as long as the tab is open. Each
message has a menu, so a tab would grow with every turn and hold every conversation it had shown.
There is no public way to drop them.
"""

from streamlit.runtime.scriptrunner import get_script_run_ctx


def sweep() -> None:
    context = get_script_run_ctx()
    assert context
    state = context.session_state._state
    widgets, keys = state._new_widget_state, state._key_id_mapper
    for id, widget in widgets.widget_metadata.copy().items():
        if id in state._old_state or id in widgets.states or widget.persist_state:
            continue
        widgets.widget_metadata.pop(id, None)
        if (key := keys.id_key_mapping.pop(id, None)) and keys.get_id_from_key(key) == id:
            keys._key_id_mapping.pop(key, None)
