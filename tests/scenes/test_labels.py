import pytest

from duologue.domain.persona import Persona
from duologue.scenes.labels import Labels


def labels(own, theirs):
    return Labels(Persona(name=own, system=""), Persona(name=theirs, system=""))


LABELS = labels("The Fonz", "Inspector Vale")


@pytest.mark.parametrize(
    "label",
    ["Inspector Vale:", "**Vale:**", "**Vale**:", "INSPECTOR (sighing):", "[Vale]:", "User:"],
)
def test_the_others_label_cuts_the_reply_and_is_never_shown_while_it_grows(label):
    text = f"Ayyy.\n\n{label} Indeed.\nFonz: Yes."
    assert LABELS.trim(text) == ("Ayyy.", True)
    for end in range(len(text)):
        assert "Ayyy.".startswith(LABELS.trim(text[:end], growing=True)[0])


@pytest.mark.parametrize("label", ["The Fonz: ", "**Fonz:** ", "\nFONZ (grinning):\n"])
def test_a_speakers_own_label_is_dropped(label):
    assert LABELS.trim(f"{label}*winks* Ayyy.") == ("*winks* Ayyy.", False)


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
    assert LABELS.trim(text) == (text, False)


def test_part_of_a_name_is_no_label_where_the_names_overlap():
    text = "So far:\nCrosses: 1, 5"
    assert labels("Noughts Player", "Crosses Player").trim(text) == (text, False)
