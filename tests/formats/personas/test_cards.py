"""Character cards, in and out."""

import base64
import io
import json

import pytest
from PIL import Image

from duologue.domain.check import Check
from duologue.domain.lorebook import Lorebook, LoreEntry
from duologue.domain.persona import Example, Persona
from duologue.errors import FormatError
from duologue.formats import limits
from duologue.formats.personas import card_png, persona_toml
from duologue.formats.personas.card import DEFAULT_PROMPT
from tests.formats.files import card, only, png, read, zipped


def written(persona, chunk="ccv3"):
    """The card in an exported PNG, as Pillow reads it."""
    image = Image.open(io.BytesIO(card_png.dumps(persona)))
    return json.loads(base64.b64decode(image.text[chunk]))


def test_a_cards_fields_become_a_persona():
    persona = only(card()).value
    assert persona.system == (
        f"{DEFAULT_PROMPT} Keep it short.\n\n"
        "{{char}} tends a lighthouse.\n<BOT> is glad to see <USER>.\n\n"
        "{{char}}'s personality: Dry and exact.\n\nScenario: A storm is coming."
    )
    assert persona.reminder == "Mention the wind.\n\nNever leave the lighthouse."
    assert (persona.called, persona.description) == ("Keeper", "For gloomy evenings.")
    assert persona.examples == (
        Example(user="Is it far?", assistant="Ninety steps.\nMind the last."),
    )
    assert [entry.content for entry in persona.lore.entries] == [
        "The lamp burns colza oil.",
        "The gull is called Admiral.",
    ]


@pytest.mark.parametrize(
    "record",
    [
        {"name": "Gull", "description": "A gull.", "first_mes": "Caw."},
        {"char_name": "Gull", "char_persona": "A gull.", "char_greeting": "Caw."},
        {
            "spec": "chara_card_v2",
            "name": "Stale",
            "data": {
                "name": "Gull",
                "description": "A gull.",
                "first_mes": None,
                "alternate_greetings": ["Caw."],
                "character_book": {},
            },
        },
    ],
)
def test_older_cards_are_read_alike(record):
    persona = only(record).value
    assert (persona.name, persona.greeting) == ("Gull", "Caw.")
    assert persona.system == f"{DEFAULT_PROMPT}\n\nA gull."


def test_examples_that_are_not_whole_exchanges_stay_as_text():
    blocks = "You: One?\nKeeper: One.\n<start>\n{{char}}: Alone.\n<START>Just prose."
    persona = only(card(mes_example=blocks)).value
    assert persona.examples == (Example(user="One?", assistant="One."),)
    assert persona.system.endswith("{{char}}: Alone.\n\nJust prose.")


def test_secondary_keys_count_only_where_an_entry_is_selective():
    entry = {"keys": "a, b", "secondary_keys": ["c"], "content": "x", "insertion_order": "20"}
    entries = [entry, entry | {"selective": True, "position": "before_char"}, {"keys": 5}]
    item = only(card(character_book={"entries": entries, "scan_depth": "2"}))
    assert item.value.lore == Lorebook(
        scan_depth=2,
        entries=[
            LoreEntry(content="x", keys=("a", "b"), order=20),
            LoreEntry(content="x", keys=("a", "b"), order=20, also=("c",), position="before"),
        ],
    )
    assert item.warnings[0].startswith("Lorebook entry 3 was left out")


def test_a_later_version_is_read_with_a_warning():
    assert "newer than V3" in only(card() | {"spec_version": "3.1"}).warnings[-1]


def test_the_v3_chunk_wins_and_the_picture_is_kept_small():
    persona = only(png((1000, 1500), CCV3=card(), chara=card(name="Old"))).value
    assert persona.name == "Keeper of the Light"
    assert Image.open(io.BytesIO(base64.b64decode(persona.picture))).size == (400, 600)


def test_a_picture_past_the_limit_is_not_decoded(monkeypatch):
    monkeypatch.setattr(limits, "PIXELS", 1000)
    item = only(png(chara=card()))
    assert item.value.picture == ""
    assert "megapixels" in item.warnings[-1]


def test_a_picture_without_a_card_says_how_cards_get_lost():
    with pytest.raises(FormatError, match=r"no character card.*saved again"):
        read(png())


def test_a_charx_file_gives_its_card_and_icon():
    persona = only(zipped({"card.json": card(), "assets/icon/images/main.png": png()})).value
    assert persona.name == "Keeper of the Light"
    assert persona.picture


def test_an_unedited_card_goes_back_out_with_every_field_even_through_toml():
    persona = persona_toml.loads(persona_toml.dumps(only(card()).value))
    out = written(persona)
    del out["data"]["extensions"]["duologue"]
    assert out["outer"] == 1
    rewritten = {"description", "post_history_instructions", "extensions", "character_book"}
    same = {key: value for key, value in card()["data"].items() if key not in rewritten}
    assert {key: out["data"][key] for key in same} == same
    assert out["data"]["extensions"] == {"depth_prompt": {"depth": 4}, "mood": None}
    assert out["data"]["character_book"]["entries"][-1]["content"] == "The lamp is electric."
    assert only(out).value.prompt_only() == persona.prompt_only()
    assert written(persona, "chara")["spec"] == "chara_card_v2"


def test_an_edit_shows_in_the_card_and_the_old_text_does_not():
    edits = {"system": "You sell ice cream.", "reminder": "", "lore": Lorebook()}
    persona = only(png(chara=card(), ccv3=card())).value.model_copy(update=edits)
    out = written(persona)
    assert out["data"]["description"] == out["description"] == "You sell ice cream."
    assert out["data"]["unheard_of"] == {"keep": [1, None]}
    assert not any(old in json.dumps(out) for old in ("lighthouse", "storm", "wind", "colza"))
    assert only(card_png.dumps(persona)).value.prompt_only() == persona.prompt_only()


def test_a_line_that_is_cut_from_a_card_is_in_no_download():
    secret = "{{char}} once sank a ship."
    record = card(description=f"A keeper.\n{secret}", extensions={"editor": {"copy": [secret]}})
    imported = only(record).value
    as_released = imported.model_dump(mode="json") | {"extra": {"card": record}}
    for persona in (imported, Persona.model_validate(as_released)):
        edited = persona.model_copy(update={"system": persona.system.replace(secret, "")})
        downloads = [persona_toml.dumps(edited), edited.model_dump_json(), str(written(edited))]
        assert [("keeper" in text, "sank" in text) for text in downloads] == [(True, False)] * 3


def test_a_persona_written_here_comes_back_from_its_card_whole():
    persona = Persona(
        name="Gull",
        system="You are a gull.",
        avatar="🐦",
        greeting="Caw.",
        starters=["Chips?"],
        reminder="Stay a gull.",
        temperature=0.0,
        examples=[Example(user="Hi", assistant="Caw.\nCaw!")],
        lore=Lorebook(entries=[LoreEntry(content="Chips are food.", keys=["chip"], also=["eat"])]),
        checks=[Check(ask="Hi", contains="Caw")],
    )
    assert only(card_png.dumps(persona)).value.model_copy(update={"extra": {}}) == persona


def test_an_example_that_holds_a_speakers_label_survives_unless_it_is_edited_elsewhere():
    examples = (Example(user="Write a dialogue", assistant="Sure.\nUser: hi\nT: hello"),)
    persona = Persona(name="T", system="Write.", examples=examples)
    for _ in range(2):
        persona = only(card_png.dumps(persona)).value
        assert persona.examples == examples
    edited = written(persona)
    edited["data"]["mes_example"] = "<START>\n{{user}}: Hi\n{{char}}: Bye"
    assert only(edited).value.examples == (Example(user="Hi", assistant="Bye"),)
