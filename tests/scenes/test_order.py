"""Who speaks next, in a cast of more than two."""

import pytest

from duologue.domain.persona import Persona
from duologue.domain.scenario import Role
from duologue.errors import FormatError
from duologue.scenes import names
from tests.scenes.conftest import MODEL, finish, play, sent_to, texts, turns, voices
from tests.support.scripted import Reply

TRIO = "Ann", "Bob", "Cy"


def test_they_speak_in_turn_and_each_line_has_its_speakers_name(stage, scripted):
    duet = play(stage(*TRIO, turns=4, roles={"bob": {"about": "A vet."}}))
    assert voices(duet) == ["bob", "cy", "ann", "bob"]
    system, *history = scripted.requests[2].messages
    assert "You are Ann, talking with Bob and Cy." in system["content"]
    assert "About Bob: A vet." in system["content"]
    assert [(m["role"], m["content"]) for m in history[1:]] == [
        ("assistant", "Hello."),
        ("user", "Bob: Line 1.\n\nCy: Line 2."),
    ]


def test_a_line_is_cut_at_any_other_speakers_label(stage, scripted):
    scripted.say("Bob: Yes.\nCy: And I agree.")
    assert turns(play(stage(*TRIO), 1))[0].text == "Yes."


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("Zoe\u0308, was it you?", "zoë"),
        ("Что скажешь, ИВАН?", "иван"),
        ("我想问小明你怎么看", "小明"),
        ("Zoë lied to Ann, didn't she, Иван?", "иван"),
        ("**Иван**, tell Zoë what you saw.", "иван"),
        ("Ask Zoë. @小明 go on", "小明"),
        ("The bobbin is Zoë's.", "zoë"),
        ("Nobody knows.", "bob"),
    ],
)
def test_whoever_is_addressed_speaks_next(stage, line, named):
    duet = stage("Ann", "Bob", "小明", "Иван", "Zoë", order="named", opening=line)
    assert duet.next_speakers == [named]


def test_two_who_address_only_each_other_starve_nobody(stage, scripted):
    scripted.respond = lambda messages: f"Ann, Bob: point {len(scripted.requests)}."
    spoke = voices(play(stage(*TRIO, "Dee", order="named", turns=30, nudge=False)))
    assert spoke[:6] == ["bob", "ann"] * 3
    assert all(len(set(spoke[at : at + 10])) == 4 for at in range(20))
    assert all(map(str.__ne__, spoke, spoke[1:]))


@pytest.mark.parametrize(
    ("answer", "picked"),
    [
        (" Dee", "dee"),
        ("**dee**.", "dee"),
        ("TERMINATE", None),
        ("Ann", None),
        (Reply(error="key"), None),
    ],
)
def test_a_model_picks_and_anything_but_a_name_falls_back_to_turn_order(
    stage, scripted, answer, picked
):
    scripted.say(answer)
    duet = play(stage(*TRIO, "Dee", order="model"), 1)
    (line,) = turns(duet)
    assert (line.speaker, texts(duet)) == (picked or "bob", ["Hello.", "Line 1."])
    assert any("picked nobody" in notice for notice in line.receipt.notices) == (not picked)
    spent = duet.workspace.store.usage.totals(duet.conversation.id)
    assert spent.input_tokens == sum(r.usage[0] for r in scripted.requests if r.usage)


def test_a_picked_line_is_regenerated_retried_and_continued_by_its_own_speaker(stage, scripted):
    scripted.say("Cy", Reply(error="credit"), Reply("I was", finish="length"), "Ann", "And you?")
    duet = play(play(stage(*TRIO, order="model", turns=2)))
    cut = turns(duet)[0]
    scripted.say(" at home.")
    duet.go_on(cut.id)
    assert texts(finish(duet)) == ["Hello.", "I was at home."]
    duet.regenerate(cut.id)
    assert voices(finish(duet)) == ["cy"]
    assert [r.messages[0]["content"][:10] for r in scripted.requests[-2:]] == ["You are Cy"] * 2


def test_the_director_calls_on_and_mutes(stage, scripted):
    duet = stage(*TRIO)
    duet.move("cy", "call")
    duet.move("ann", "mute")
    play(duet, 3).move("ann", "unmute")
    assert voices(play(duet, 1)) == ["cy", "bob", "cy", "ann"]
    assert "Line 2." in sent_to(scripted, "Ann") and "muted" not in str(scripted.requests)
    with pytest.raises(FormatError, match="Ann is not muted"):
        duet.move("ann", "unmute")


def test_with_everyone_muted_it_says_that_nobody_can_answer(stage, scripted):
    duet = stage(*TRIO, opening="")
    for key in duet.scenario.roles:
        duet.move(key, "mute")
    duet.say("narrator", "Anyone?")
    assert "Nobody can answer" in play(duet).obstacle and not scripted.requests
    duet.move("bob", "unmute")
    assert voices(play(duet)) == ["bob"] and duet.obstacle  # He does not answer himself.


def test_two_personas_of_one_name_are_never_mixed_up(stage, scripted):
    duet = stage("Ann", "Sam", order="named")
    twin = duet.add_speaker(Role(persona=Persona(name="Sam", system="The other."), model=MODEL))
    for line, expected in (("Sam 2, hello.", twin), ("Sam, hello.", "sam")):
        duet.say("ann", line)
        assert voices(play(duet, 1))[-1] == expected
    assert scripted.requests[0].messages[0]["content"].startswith("The other.\n\nYou are Sam 2")
    assert "Sam 2: Line 1." in sent_to(scripted, "Sam.")


def test_everyone_closes_in_turn_whatever_the_order(stage, scripted):
    scripted.respond = lambda messages: f"Ann, point {len(scripted.requests)}."
    closings = {name.lower(): {"closing": f"{name} is off."} for name in TRIO}
    duet = play(stage(*TRIO, order="named", roles=closings, turns=5))
    assert sorted(voices(duet)[-3:]) == ["ann", "bob", "cy"]
    assert sorted(text for text in texts(duet) if "off" in text) == [f"{n} is off." for n in TRIO]


def test_a_shared_surname_calls_neither():
    cast = {key: Persona(name=f"{key} Reed", system="") for key in ("Ann", "Bob")}
    assert names.addressed("Reed, come here.", cast) == []
    assert names.addressed("Bob Reed, come here.", cast) == ["Bob"]
