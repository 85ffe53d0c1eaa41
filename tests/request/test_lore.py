"""Which lore a request holds, and how macros behave from one request to the next."""

import pytest

from duologue.domain.conversation import ASSISTANT, Conversation, Speaker
from duologue.domain.lorebook import Lorebook, LoreEntry
from duologue.domain.message import USER, Message
from duologue.domain.parts import text_parts
from duologue.domain.persona import Persona
from duologue.request import lore
from duologue.request.build import View
from duologue.request.replay import what_was_sent
from tests.support.chats import say, stored


def select(entries, *said, seed=0, **options):
    persona = Persona(name="Odile", system="", lore=Lorebook(entries=entries, **options))
    chat = Conversation(speakers={ASSISTANT: Speaker(persona=persona)}, seed=seed)
    for at, text in enumerate(said):
        speaker = ASSISTANT if at % 2 else USER
        chat.add(Message(parent=chat.tip, speaker=speaker, parts=text_parts(text)))
    return lore.select(View.of(chat, ASSISTANT, chat.tip), 1000)


BOOK = (
    LoreEntry(content="Always.", constant=True, order=2),
    LoreEntry(content="The tower has a moat.", keys=("Tower",), order=1, priority=5),
    LoreEntry(content="Both.", keys=("tower",), also=("stair",)),
    LoreEntry(content="Exact.", keys=("ROPE",), case_sensitive=True),
    LoreEntry(content="Pattern.", keys=("/dra(g|k)ons?/i", "/(/")),
    LoreEntry(content="Wet.", keys=("moat",)),
)


@pytest.mark.parametrize(
    ("recent", "options", "sent"),
    [
        ("a rope", {}, (0,)),
        ("the TOWER", {}, (1, 0)),
        ("tower stair, ROPE, Drakon", {}, (2, 3, 4, 1, 0)),
        ("tower", {"recursive": True}, (5, 1, 0)),
        ("tower stair", {"token_budget": 17}, (1, 0)),
    ],
)
def test_entries_are_called_up_by_their_keys(recent, options, sent):
    assert select(BOOK, recent, **options).sent == sent


@pytest.mark.parametrize(
    ("entry", "said", "fires"),
    [
        ({"keys": ["rat", "Al", "love"]}, ["Shall I bring a crate and some gloves?"], False),
        ({"keys": ["rat"]}, ["A crate, and a _rat_!"], True),
        ({"keys": ["caf"]}, ["café"], False),
        ({"keys": ["rat"], "whole_words": False}, ["crate"], True),
        ({"keys": ["渡船"]}, ["我想坐渡船过河"], True),
        ({"keys": ["Al"]}, ["これはAlです"], True),
        ({"keys": ["마법사"]}, ["마법사가 왔다"], True),
        ({"keys": ["{{char}}"]}, ["Hello, Odile."], True),
        ({"keys": ["a"], "also": ["b", "c"], "also_needs": "all"}, ["a b"], False),
        ({"keys": ["a"], "also": ["b", "c"], "also_needs": "not all"}, ["a b"], True),
        ({"keys": ["a"], "also": ["b", "c"], "also_needs": "none"}, ["a b"], False),
        ({"keys": ["a"], "unless": ["b"]}, ["a b"], False),
        ({"keys": ["a"], "scan_depth": 1}, ["a", "b", "c"], False),
        ({"constant": True, "after": 1}, ["a"], False),
        ({"constant": True, "after": 1}, ["a", "b", "c"], True),
        ({"constant": True, "every": 2}, ["a", "b", "c"], False),
    ],
)
def test_an_entrys_conditions(entry, said, fires):
    assert bool(select([LoreEntry(content="x", **entry)], *said).sent) == fires


def test_an_entry_with_a_probability_fires_only_at_times():
    entries = [LoreEntry(content="x", constant=True, probability=0.5)]
    assert {select(entries, "a", seed=seed).sent for seed in range(20)} == {(), (0,)}


def test_with_no_priority_the_highest_order_stays():
    entries = [LoreEntry(content="One two three.", keys=["a"], order=n) for n in (1, 999)]
    assert select(entries, "a", token_budget=10) == lore.Selection((1,), {0: "no room"})


def test_the_last_of_700_patterns_fires_even_after_a_slow_one():
    entries = [LoreEntry(content="x", keys=[f"/w(o|a)rd{n}\\b/i"]) for n in range(700)]
    entries[0] = LoreEntry(content="Slow.", keys=["/(x|xx)+y/"])
    assert select(entries, "word699 " + "x" * 200) == lore.Selection((699,), {0: "too slow"})


def test_what_was_sent_names_the_lore_that_fired_and_that_was_dropped(new_chat):
    filler = "The river is wide and slow here. " * 5
    entries = [
        LoreEntry(content=filler, keys=["ticket"]),
        LoreEntry(content=filler, name="The boat", constant=True),
    ]
    book = Lorebook(entries=entries, token_budget=70)
    chat = new_chat(Persona(name="Odile", system="Row.", lore=book))
    reply = say(chat, "One ticket.")
    conversation = stored(chat)
    sent = what_was_sent(conversation, conversation.get(reply.id))
    assert (sent.lore, sent.lore_dropped) == (["The boat"], [("ticket", "no room")])


def test_macros_that_vary_leave_the_start_of_each_request_alike(new_chat, scripted):
    die = "{{roll:d1000000}}"
    chat = new_chat(Persona(name="Odile", system=f"{die} at {{{{time}}}}", reminder=die))
    replies = [say(chat, "One."), say(chat, "One.")]
    first, second = (request.messages for request in scripted.requests)
    assert first[0] == second[0]
    assert "{{" not in first[0]["content"]
    assert first[-1] != second[-1]
    conversation = stored(chat)
    assert what_was_sent(conversation, conversation.get(replies[1].id)).turns == second
