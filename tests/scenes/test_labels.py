import pytest

from duologue.domain.message import Message
from duologue.domain.parts import Text
from duologue.domain.persona import Persona
from duologue.engine.live import LiveMessage
from duologue.scenes.labels import LabelFilter


def trim(text, own="The Fonz", theirs="Inspector Vale"):
    """What is kept and whether it was cut, which must be the same for every size of chunk."""
    results = set()
    for size in range(1, len(text) + 1):
        live, shown = LiveMessage(Message(speaker="a")), []
        labels = LabelFilter(live, Persona(name=own, system=""), [Persona(name=theirs, system="")])
        for at in range(0, len(text), size):
            labels.write(Text(text[at : at + size]))
            shown.append(live.message.text)
        labels.flush()
        assert all(map(live.message.text.startswith, shown))
        results.add((live.message.text, bool(labels.cut_at)))
    (result,) = results
    return result


@pytest.mark.parametrize(
    "label",
    ["Inspector Vale:", "**Vale:**", "**Vale**:", "INSPECTOR (sighing):", "[Vale]:", "User:"],
)
def test_the_others_label_cuts_the_reply_and_is_never_shown_while_it_grows(label):
    text = f"Ayyy.\n\n{label} Indeed.\nFonz: Yes."
    assert trim(text) == ("Ayyy.", True)


@pytest.mark.parametrize("label", ["The Fonz: ", "**Fonz:** ", "\nFONZ (grinning):\n"])
def test_a_speakers_own_label_is_dropped(label):
    assert trim(f"{label}*winks* Ayyy.") == ("*winks* Ayyy.", False)


@pytest.mark.parametrize(
    "text",
    [
        "Listen, Vale: no.",
        "Vale, listen.",
        "Scores:\n- Vale: 3\n- Fonz: 4",
        "```yaml\nuser: root\n```\n",
        "Valentine: a saint.",
    ],
)
def test_other_uses_of_a_name_are_left_alone(text):
    assert trim(text) == (text, False)


def test_part_of_a_name_is_no_label_where_the_names_overlap():
    text = "So far:\nCrosses: 1, 5"
    assert trim(text, "Noughts Player", "Crosses Player") == (text, False)
