"""From a card's file to what its model is sent, as the specification and SillyTavern have it."""

import re
from pathlib import Path

import pytest

from duologue.formats import detect
from tests.formats import files
from tests.support.chats import say

INPUTS = Path(files.__file__).with_name("inputs")


@pytest.fixture
def prompt(new_chat, scripted):
    def sent(source, *said):
        found = (
            files.read(source) if isinstance(source, dict) else detect.read_file(INPUTS / source)
        )
        chat = new_chat(found.items[0].value)
        for text in said or ["Hello."]:
            say(chat, text)
        return scripted.requests[-1].messages[0]["content"]

    return sent


def test_an_xml_tag_is_no_macro(prompt):
    assert prompt("xml-user-tag.md") == (INPUTS / "xml-user-tag.md").read_text("utf-8").strip()


def test_keys_match_whole_words(prompt):
    assert "LORE" not in prompt("lore-whole-words.json", "Shall I bring a crate and some gloves?")
    assert "LORE-RAT" in prompt("lore-whole-words.json", "A rat!")


def test_the_constant_entry_outlasts_the_budget(prompt):
    assert re.findall(r"LORE-\w+", prompt("lore-budget.json", "One ticket.")) == ["LORE-ALWAYS"]


def test_macros_give_one_choice_no_comment_a_date_a_time_and_dice(prompt):
    assert re.search(r"Today (User|Odile) is late\.\s*$", prompt("macros-nested.json"))
    told = r"It is \d+:\d\d [AP]M on \w+day, \w+ \d+, \d{4}\.\nFare: [1-6] or \d+ coins\.$"
    assert re.search(told, prompt("macros-common.json"))


@pytest.mark.parametrize(
    ("entry", "said", "fires"),
    [
        ({"keys": ["elf"], "extensions": {"match_whole_words": False}}, "To myself.", True),
        ({"keys": ["king"]}, "Thinking.", False),
        ({"keys": ["elf"], "decorator": "@@dont_activate"}, "An elf.", False),
        ({"keys": ["elf"], "decorator": "@@activate_only_after 20"}, "An elf.", False),
        ({"keys": [], "decorator": "@@activate"}, "Hello.", True),
        ({"keys": ["{{char}}"]}, "Hello, Keeper.", True),
        ({"keys": ["drag(on|ons)"], "use_regex": True}, "Two dragons.", True),
        ({"keys": ["a (b)"], "use_regex": True}, "Plan a (b) now.", True),
    ],
)
def test_an_entry_fires_as_its_card_means_it_to(prompt, entry, said, fires):
    content = f"{entry.get('decorator', '')}\nLORE".strip()
    card = files.card(character_book={"entries": [entry | {"content": content}]})
    assert ("LORE" in prompt(card, said)) == fires
