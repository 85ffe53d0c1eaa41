"""Round trips lose nothing, and no file raises anything but Duologue's own error."""

import json
import random
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from duologue.domain.check import Check
from duologue.domain.conversation import Conversation, Memory, Speaker
from duologue.domain.lorebook import Lorebook, LoreEntry
from duologue.domain.message import Message
from duologue.domain.persona import Example, Persona
from duologue.domain.receipt import Receipt, Usage
from duologue.errors import FormatError, LimitError
from duologue.formats import detect
from duologue.formats.chats import markdown, native, openai
from duologue.formats.personas import card_writer, persona_toml
from duologue.library import importer
from duologue.library.workspace import Workspace
from tests.formats import files


def seeded(examples):
    unhurried = {"deadline": None, "suppress_health_check": list(HealthCheck)}
    return settings(derandomize=True, database=None, max_examples=examples, **unhurried)


def few(elements):
    return st.lists(elements, max_size=2)


TEXT = st.text(max_size=12) | st.sampled_from(
    ['"""\\', "a\r\nb", "\n", "{{random:a,b}}", "🐈\u2028"]
)
SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
)
VALUES = st.recursive(
    SCALARS | TEXT,
    lambda inner: few(inner) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=4,
)
EXTRA = st.dictionaries(TEXT, VALUES, max_size=2)
PERSONAS = st.builds(
    Persona,
    name=TEXT.map(lambda text: f"A{text}z"),
    system=TEXT,
    greeting=TEXT,
    starters=few(TEXT),
    temperature=st.none() | st.floats(0, 2),
    examples=few(st.builds(Example, user=TEXT, assistant=TEXT)),
    lore=st.builds(Lorebook, entries=few(st.builds(LoreEntry, content=TEXT, keys=few(TEXT)))),
    checks=few(st.builds(Check, ask=st.just("?"), is_json=st.booleans(), equals=st.none() | TEXT)),
    extra=EXTRA,
)
COUNTS = st.integers(0, 10**6)
USAGES = st.builds(Usage, input_tokens=COUNTS, output_tokens=COUNTS, estimated=st.booleans())


@st.composite
def conversations(draw):
    sides = draw(st.sampled_from(["a", "ab"]))
    memories = st.builds(Memory, turns=st.none() | COUNTS)
    speakers = {s: draw(st.builds(Speaker, persona=PERSONAS, memory=memories)) for s in sides}
    kind = "chat" if sides == "a" else "duet"
    made = Conversation(kind=kind, title=draw(TEXT), speakers=speakers, extra=draw(EXTRA))
    for _ in range(draw(st.integers(0, 5))):
        messages = st.builds(
            Message,
            parent=st.sampled_from([None, *made.messages]),
            speaker=st.sampled_from(["user", "narrator", *sides]),
            kind=st.sampled_from(["speech", "direction", "note"]),
            text=TEXT,
            reasoning=TEXT,
            remember=st.booleans(),
            pinned=st.booleans(),
            status=st.sampled_from(["complete", "interrupted", "failed"]),
            receipt=st.none() | st.builds(Receipt, model=TEXT, usage=USAGES, settings=EXTRA),
        )
        made.add(draw(messages), show=draw(st.booleans()))
    return made


@seeded(40)
@given(conversations())
def test_a_conversation_comes_back_from_its_json_exactly(conversation):
    resaved = json.dumps(json.loads(native.dumps(conversation)), sort_keys=True)
    item = files.only(resaved)
    assert (item.value.model_dump(), item.warnings) == (conversation.model_dump(), [])


@seeded(60)
@given(PERSONAS)
def test_a_persona_comes_back_from_its_toml_exactly(persona):
    assert files.only(persona_toml.dumps(persona), "persona.toml").value == persona


OWN = native.export(files.only([files.chatgpt()]).value)
RECORDS = [
    *(json.loads(text) for name, text in files.TEXTS.items() if name.endswith(".json")),
    *(files.SILLYTAVERN, files.TAOTIE, OWN, files.turns([{"type": "text", "text": "Hi"}], "Hello")),
]
BYTES = [
    *(text.encode() for text in files.TEXTS.values()),
    files.png(chara=files.card()),
    files.zipped({"conversations.json": [files.chatgpt()]}),
    files.zipped({"card.json": files.card(), "assets/icon/main.png": files.png()}),
]
ODD = [
    None,
    True,
    -1,
    10**400,
    1e308,
    "",
    " ",
    "\ud83d",
    "\0",
    "x" * 300,
    [],
    [[]],
    [{}],
    {},
    {"": 0},
]


def use_fully(data, name, workspace):
    """Whatever is read can be stored and written out again."""
    with suppress(FormatError, LimitError):
        items = detect.read(data, name).items
        for item in items:
            if item.kind == "conversation":
                for writer in (native, markdown, openai):
                    writer.dumps(item.value).encode()
            elif item.kind == "persona":
                persona_toml.dumps(item.value).encode()
                card_writer.record(item.value)
        list(importer.store(workspace, items))


def variations(value):
    """The value with each of its parts, in turn, left out or swapped for something odd."""
    yield from ODD
    if isinstance(value, dict):
        for key in value:
            yield {other: inner for other, inner in value.items() if other != key}
            yield from (value | {key: inner} for inner in variations(value[key]))
    elif isinstance(value, list):
        for at, element in enumerate(value):
            yield from ([*value[:at], inner, *value[at + 1 :]] for inner in variations(element))


@pytest.fixture
def scratch():
    return Workspace.scratch()


def test_no_part_of_a_record_can_raise_another_error(scratch):
    tried = [json.dumps(odd).encode() for record in RECORDS for odd in variations(record)]
    assert len(tried) > 3000
    for data in random.Random(0).sample(tried, 1200):
        use_fully(data, "file.json", scratch)


@seeded(300)
@given(
    data=st.sampled_from(BYTES) | st.binary(),
    edits=st.lists(
        st.tuples(st.floats(0, 1), st.integers(0, 9), st.binary(max_size=3)), max_size=3
    ),
    name=st.sampled_from(["", "a.txt", "a.json", "a.csv", "a.toml", "Modelfile", "\udc80 /"]),
)
def test_no_damaged_file_can_raise_another_error(scratch, data, edits, name):
    for share, length, patch in edits:
        at = int(share * len(data))
        data = data[:at] + patch + data[at + length :]
    use_fully(data, name, scratch)
