"""Clears what Streamlit leaves behind from earlier runs. There is no public way to."""

from streamlit.delta_generator_singletons import context_dg_stack, get_default_dg_stack_value
from streamlit.runtime.scriptrunner import get_script_run_ctx


def leave_containers() -> None:
    """Call at the start of a whole run.

    One that follows straight on from a fragment's is still inside that fragment's container. The
    page would be drawn there, and the browser would then go blank.
    """
    context_dg_stack.set(get_default_dg_stack_value())


def drop_widgets() -> None:
    """Call at the end of a whole run, to let go of the widgets that have left the page.

    Their callbacks would be called again for any message that still holds their values.
    """
    context = get_script_run_ctx()
    assert context
    drawn, state = context.shared.widget_ids_this_run.snapshot(), context.session_state._state
    widgets, keys = state._new_widget_state.widget_metadata, state._key_id_mapper
    # A component's events come by a second widget, which is never listed as drawn.
    kept = {
        *drawn,
        *(id for id, each in widgets.items() if each.value_type == "json_trigger_value"),
    }
    for id in [id for id, widget in widgets.items() if not (id in kept or widget.persist_state)]:
        del widgets[id]
        if (key := keys.id_key_mapping.pop(id, None)) and keys.get_id_from_key(key) == id:
            del keys._key_id_mapping[key]
