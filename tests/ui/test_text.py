"""What is handed to Streamlit's Markdown. The browser tests check how it then looks."""

import pytest
from streamlit.proto.BackMsg_pb2 import BackMsg

from duologue.ui.compat.ticks import is_echo
from duologue.ui.widgets.text import blocks, markdown, plain


@pytest.mark.parametrize(
    ("written", "handed"),
    [
        ("$5 and $10", r"\$5 and \$10"),
        ("$10 or 5$", r"\$10 or 5\$"),
        ("$HOME/$USER and ${A}/${B}", r"\$HOME/\$USER and \${A}/\${B}"),
        ("$HOME/$(id)", r"\$HOME/\$(id)"),
        ("rated $$ and the other $$", r"rated \$\$ and the other \$\$"),
        ("$x$, $2 + 2 = 4$, $ \\pi $ and \\( y \\)", "$x$, $2 + 2 = 4$, $\\pi$ and $y$"),
        ("\\[\nx + y\n\\]", "$$\nx + y\n$$\n"),
        ("see \\[1\\]", "see \\[1\\]"),
        ("`$a :b:` at http://x.test:8080/a_b", "`$a :b:` at http://x.test:8080/a_b"),
        ("| a |\n|:---:|\n| b |", "| a |  \n|:---:|  \n| b |"),
        ("- a\n\n  ```\n  $x <y\n  ```", "- a\n\n  ```\n  $x <y\n  ```\n"),
        ("```\nstill $streaming", "```\nstill $streaming\n"),
        ("```mermaid\nA\n```", "```text\nA\n```\n"),
    ],
)
def test_markdown(written, handed):
    assert markdown(written) == handed


def test_a_label_holds_no_markup():
    assert plain("![a](b)\n*c*") == r"\!\[a\]\(b\) \*c\*"


def test_a_long_reply_is_cut_between_paragraphs_but_never_in_code_or_a_list():
    paragraph = "word " * 250
    code = "```\n" + f"{paragraph}\n\n" * 3 + "```"
    items = f"1. {paragraph}\n\n2. {paragraph}"
    cut = [block.strip() for block in blocks("\n\n".join([paragraph, code, "Steps", items, "End"]))]

    assert cut == [paragraph.strip(), code, f"Steps\n\n{items}".strip(), "End"]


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
