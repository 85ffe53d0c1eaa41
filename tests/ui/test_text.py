"""What is handed to Streamlit's Markdown. The browser tests check how it then looks."""

import pytest
from streamlit.proto.BackMsg_pb2 import BackMsg

from duologue.ui.compat.ticks import is_echo
from duologue.ui.widgets.text import plain


def test_a_label_holds_no_markup():
    assert plain("![a](b)\n*c*") == r"\!\[a\]\(b\) \*c\*"


@pytest.mark.parametrize(
    ("from_timer", "typed", "dropped"),
    [(True, "Hi", True), (False, "Hi", False), (True, "", False)],
)
def test_only_a_timer_tick_that_carries_a_message_is_dropped(from_timer, typed, dropped):
    message = BackMsg()
    message.rerun_script.is_auto_rerun = from_timer
    message.rerun_script.widget_states.widgets.add(id="slider").double_value = 1
    if typed:
        message.rerun_script.widget_states.widgets.add(id="box").chat_input_value.data = typed

    assert is_echo(message.SerializeToString()) is dropped
