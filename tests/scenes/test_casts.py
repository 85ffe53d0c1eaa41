"""Casts in a scenario's file, and scenes played on a bare loop."""

import pytest

from duologue import jobs
from duologue.engine.model_call import Caller
from duologue.errors import FormatError
from duologue.formats.setups import scenario_toml
from duologue.scenes import progress, running
from tests.scenes.conftest import ensemble, play, scenario, voices
from tests.support.scripted import Reply

FILE = """\
title = "Three"
[[cast]]
id = "ann"
persona = "detective"
[[cast]]
id = "me"
user = true
[[cast]]
id = "cat"
persona = "cat"
[[curveballs]]
turn = 3
text = "Ann steps outside."
leaves = ["ann"]
"""
DEAL = [{"name": "deal", "matches": "DEAL", "stop": True}]


def test_both_ways_of_writing_a_cast_survive_a_download():
    three = scenario_toml.loads(FILE)
    assert (list(three.roles), three.seat, three.opening_speaker) == (
        ["ann", "me", "cat"],
        "me",
        "ann",
    )
    assert scenario_toml.loads(scenario_toml.dumps(three)) == three
    two = scenario()
    grown = two.with_roles(two.roles | {"c": two.a})
    assert "[a]" in scenario_toml.dumps(two) and "[[cast]]" in scenario_toml.dumps(grown)
    assert grown.with_roles({key: grown.roles[key] for key in "ab"}) == two


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('id = "cat"', 'id = "ann"', 'Line 9: cast.3.id: "ann" is used twice'),
        ('id = "cat"', 'id = "narrator"', "Line 9: cast.3.id: .* kept for the narrator"),
        ('["ann"]', '["anne"]', 'Line 14: curveballs.1.leaves: "anne" names nobody.*ann, me, cat'),
        ('["ann"]', '["ann", "me", "cat"]', "Line 14: curveballs.1.leaves: Nobody is left"),
        ('persona = "cat"', "user = true", "Line 10: cast.3.user: Only one"),
        ('persona = "cat"', "", "Line 8: cast.3.persona: Name a persona"),
        ('"Three"', '"Three"\nopener = "a"', 'Line 2: opener: "a" names nobody'),
        ('"Three"', '"Three"\na.persona = "cat"', "not both"),
        (
            "[[curveballs]]",
            '[[cast]]\nid = "x"\npersona = "cat"\n' * 6 + "[[curveballs]]",
            "2 to 8",
        ),
    ],
)
def test_a_fault_names_its_place_in_the_file(old, new, message):
    with pytest.raises(FormatError, match=message):
        scenario_toml.loads(FILE.replace(old, new))


def test_an_outcome_ends_the_scene_only_when_a_model_says_it_aloud(stage, scripted):
    scripted.say(Reply("No.", reasoning="DEAL"), "DEAL at 90.")
    duet = play(stage("Ann", "Bob", opening="Say DEAL to agree.", outcomes=DEAL))
    assert (duet.progress.ending, duet.progress.turn) == ("outcome", 2)
    duet.add_turns(2)
    assert len(voices(play(duet))) == 4


def test_a_bare_loop_plays_from_the_start_or_from_any_line_and_saves_nothing(workspace, scripted):
    async def judge(conversation, line):
        return "Enough." if line.text == "Line 8." else ""

    first = running.begin(workspace, ensemble("Ann", "Bob", "Cy"))
    assert jobs.run(running.play(Caller(workspace), first)) == ("turns", "")
    second = running.fork(first, progress.turns(first)[1].id)
    assert jobs.run(running.play(Caller(workspace), second, judge)) == ("outcome", "")
    assert [m.text for m in progress.turns(second)] == [f"Line {n}." for n in (1, 2, 7, 8)]
    scripted.say(Reply(error="key"))
    failed = jobs.run(running.play(Caller(workspace), running.fork(first, None)))
    assert failed.ending == "failed" and failed.error
    assert not workspace.store.conversations.recent(5)
