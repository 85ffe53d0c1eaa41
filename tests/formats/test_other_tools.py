"""Files as other tools write them."""

import base64
import io
import json
from pathlib import Path

import pytest

from duologue.errors import FormatError, LimitError
from duologue.formats import detect, limits, picture
from duologue.formats.found import Found
from duologue.formats.personas import card_writer
from tests.formats import files
from tests.formats.files import chatgpt, node, only, read, turns, zipped
from tests.formats.test_awkward import SAVED_AS, essence

INPUTS = Path(__file__).with_name("inputs")
CHATS = ["claude-export.json", "ai-studio.json", "grok.json", "librechat.json", "alpaca.json"]
PERSONAS = ["character.yaml", "llm-template.yaml", "lm-studio.preset.json", "st-system-prompt.json"]


def values(name):
    return [item.value for item in detect.read_file(INPUTS / name).items]


@pytest.mark.parametrize("name", CHATS)
def test_an_export_gives_its_chat(name):
    [chat] = values(name)
    assert [message.speaker for message in chat.branch()] == ["user", "a"]
    assert chat.branch()[-1].text == "At six."


def test_typed_parts_keep_their_reasoning_and_leave_no_blank_message():
    asked, answer = values("typed-parts.jsonl")[0].branch()
    assert all([asked.text, answer.text, answer.reasoning])


@pytest.mark.parametrize("name", PERSONAS)
def test_a_preset_or_template_gives_one_persona(name):
    [persona] = values(name)
    assert persona.system.split()[-1] in (INPUTS / name).read_text("utf-8")


@pytest.mark.parametrize(
    ("name", "names"),
    [
        ("compressed-card.png", ["Odile"]),
        ("front-matter.agent.md", ["Tide coach"]),
        ("patterns/knot_tutor/system.md", ["knot_tutor"]),
        ("modelfiles/tide-coach/Modelfile", ["tide-coach"]),
    ],
)
def test_a_persona_gets_its_own_name(name, names):
    assert [persona.name for persona in values(name)] == names
    assert "---" not in values(name)[0].system


def test_lists_of_prompts_and_of_models_give_a_persona_each():
    models = [
        {"id": n, "name": n, "base_model_id": "llama3", "params": {"system": n}, "meta": {}}
        for n in ("Cat", "Dog")
    ]
    assert len(values("act-prompt.json")) == 2
    assert [item.value.system for item in read(models).items] == ["Cat", "Dog"]


@pytest.mark.parametrize("name", [*CHATS, *PERSONAS, "world-info.json", "front-matter.agent.md"])
def test_each_reads_the_same_however_it_was_saved(name):
    text = (INPUTS / name).read_text("utf-8")
    for way, save in SAVED_AS.items():
        assert essence(read(save(text), name)) == essence(read(text, name)), way


def test_chatgpts_names_and_links_stay_in_their_sentence():
    text = (
        'By \ue200entity\ue202["people","Ann Lee",0]\ue201, at '
        "\ue200url\ue202Tides\ue202https://example.org\ue201.\ue200cite\ue202turn0search1\ue201"
    )
    chat = only([chatgpt(current="q2", q2=node("a2", "assistant", text))]).value
    assert chat.branch()[-1].text == "By Ann Lee, at [Tides](https://example.org)."


def test_open_webuis_failed_reply_is_not_speech():
    reply = only(files.open_webui(error=True, content="No GPU.")).value.branch()[-1]
    assert (reply.status, reply.text, reply.receipt.error) == ("failed", "", "No GPU.")


def test_a_shown_modelfile_has_its_model_and_survives_a_wild_temperature():
    item = only("# FROM llama3:8b\nFROM /blobs/sha256-1\nPARAMETER temperature 5\nSYSTEM Purr.\n")
    assert (item.value.model, item.value.temperature) == ("ollama:llama3:8b", None)
    assert "temperature" in item.warnings[0]


@pytest.mark.parametrize("prefix", [b"", b"\xff\xd8\xff\xe0 a picture"], ids=["CHARX", "JPEG"])
def test_a_zipped_card_takes_its_main_icon_and_names_the_rest(prefix):
    card = files.card()
    card["data"]["assets"] = [
        {"type": "icon", "name": name, "uri": f"embeded://assets/icon/{file}.png"}
        for name, file in (("other", "a"), ("main", "b"))
    ]
    icons = {"assets/icon/a.png": files.png((10, 10)), "assets/icon/b.png": files.png((20, 30))}
    item = only(prefix + zipped({"card.json": card, **icons}))

    assert picture.upright(base64.b64decode(item.value.picture)).size == (20, 30)
    assert "asset" in " ".join(item.warnings)
    assert "embeded://" not in json.dumps(card_writer.record(item.value))


def test_a_message_or_file_just_past_its_limit_is_refused_in_true_words():
    with pytest.raises(FormatError, match="1,000,002 characters"):
        read({"messages": turns("x" * 1_000_002, "Hi")})
    with pytest.raises(LimitError, match="just over the limit of 10 MB"):
        read("x" * (limits.PERSONA + 1), "long.txt")


@pytest.mark.parametrize(
    "write", [json.dumps, lambda chats: "\n".join(map(json.dumps, chats))], ids=["list", "lines"]
)
def test_a_large_export_is_read_as_a_stream_with_the_same_result(write, monkeypatch):
    half_an_emoji = node("a2", "user", "Why \ud83d?")
    text = write([chatgpt(f"chat{n}", current="q2", q2=half_an_emoji) for n in range(400)])
    whole = essence(read(text))
    monkeypatch.setattr(limits, "READ_WHOLE", 1000)
    file = io.BytesIO(text.encode())
    next(items := detect.scan(file, "a.json", Found()))

    assert file.tell() < len(text) / 2
    assert len(list(items)) == 399
    assert essence(read(text)) == whole
