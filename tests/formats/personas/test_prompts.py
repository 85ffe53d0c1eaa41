"""Personas from TOML, Modelfiles, prompt tables, example dialogues and plain text."""

import pytest

from duologue.domain.persona import Example
from duologue.errors import FormatError
from duologue.formats.personas.plain_prompt import from_sentence
from tests.formats.files import MODELFILE, PERSONA, PROMPTS, only, read, turns


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('name = "A"\nsystem = "unclosed\n', r"not valid TOML.*line 2"),
        ('name = "A"\nsystem = """unclosed\n\nstill\n', r"not valid TOML.*line 4"),
        ('name = "A"\nsystem = "B"\n\ntemprature = 1\n', r"Line 4: temprature: There is no such"),
        ('name = "A"\nsystem = "B"\ntemperature = 7\n', r"Line 3: temperature: .* 2"),
        (
            PERSONA + '\n[[examples]]\nuser = "Hi"\n',
            r"Line 11: examples.2.assistant: .*It is missing",
        ),
    ],
)
def test_a_broken_persona_file_names_its_line_and_cause(text, cause):
    with pytest.raises(FormatError, match=cause):
        read(text, "cat.toml")


def test_a_modelfile_gives_its_prompt_model_and_examples():
    item = only(MODELFILE, "waiter.Modelfile")
    persona = item.value
    assert (persona.name, persona.model, persona.temperature) == ("waiter", "ollama:llama3.2", 0.3)
    assert persona.system == "You wait at a café.\n# Never hurry."
    assert persona.examples == (Example(user="Coffee?", assistant="Tout de suite."),)
    assert item.warnings == []


def test_a_lone_system_line_is_a_modelfile():
    assert only("SYSTEM You are Mario.\n", "mario").value.system == "You are Mario."


def test_skipped_instructions_are_parsed_but_not_obeyed():
    item = only(
        "from ./weights.gguf\nsystem First\n"
        'TEMPLATE """{{ .System }}\nSYSTEM Not this\n"""\n'
        'SYSTEM "Say "hi" to\n# all" \nparameter num_predict -1\nPARAMETER stop "<end>"\n'
        "MESSAGE assistant Welcome # in\n"
    )
    assert item.value.system == 'Say "hi" to\n# all'
    assert (item.value.model, item.value.max_tokens) == (None, None)
    assert item.value.greeting == "Welcome # in"
    assert item.warnings[0] == "Kept but not applied: TEMPLATE."
    assert item.value.sampling.stop
    assert "not opened" in item.warnings[1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('FROM x\n\nSYSTEM """Never closed\n', "Line 3: .* never closed"),
        ("FROM x\nSYSTEM One\nand two\n", 'Line 3: "and" is not'),
        ("FROM x\nMESSAGE robot Beep\n", "Line 2: a MESSAGE's role"),
    ],
)
def test_a_broken_modelfile_names_its_line_and_cause(text, cause):
    with pytest.raises(FormatError, match=cause):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "From now on you are a cat.\nSystem errors bore you.",
        "System prompt for support.\nMessage user politely.",
        "SYSTEM PROMPT: You are a cat.",
        "{{char}} is a cat.",
        "[Cat = a small, proud animal]",
        'Reply in this form:\nname = "..."',
        'Reply in JSON, like this:\n{"mood": "proud"}',
    ],
)
def test_prose_that_looks_like_another_format_is_a_prompt(text):
    persona = only(text, "cat.txt").value
    assert (persona.name, persona.system) == ("cat", text)


@pytest.mark.parametrize(
    "text",
    [
        PROMPTS,
        "My prompts;;\n;;\n"
        + PROMPTS.replace("act,prompt", '" Act ";PROMPT;')
        .replace('c,"', 'c;"')
        .replace("t,W", "t;W"),
        'prompt\tact\n"Judge cafés, kindly.\nSay ""très bien, voilà""."\t Café critic \n'
        "\t\nWrite verse.\tPoet",
    ],
)
def test_a_prompt_table_is_read_by_column_name(text):
    assert [(item.name, item.value.system) for item in read(text).items] == [
        ("Café critic", 'Judge cafés, kindly.\nSay "très bien, voilà".'),
        ("Poet", "Write verse."),
    ]


def test_the_rows_after_an_unclosed_quotation_mark_are_kept():
    found = read('act,prompt\nA,"one\nB,two\nC,three\nD,"four\nmore"\nE,five')
    kept = [(item.name, item.value.system, len(item.warnings)) for item in found.items]
    assert kept == [("B", "two", 1), ("C", "three", 1), ("D", "four\nmore", 0), ("E", "five", 0)]
    assert [cause[:7] for cause in found.left_out] == ["Line 2:"]


@pytest.mark.parametrize("header", ["act,prompt,for_devs", "act, prompt, for_devs", "act,prompt,x"])
def test_a_prompt_cut_by_a_bare_comma_is_named_and_not_imported(header):
    rows = 'Cat,Be a cat, and never stop\nDog,Be a dog, TRUE\nOwl,"Hoot, twice", by night\n'
    found = read(f"{header}\n{rows}")
    assert [item.value.system for item in found.items] == ["Be a dog", "Hoot, twice"]
    assert found.left_out[0].startswith("Line 2: Its prompt seems to run on")


def test_bad_rows_are_named_and_long_prompts_are_kept():
    long = "word " * 40_000 + 'My first request is "Hello"'
    found = read(f'act,prompt\nEmpty,\nLong,{long}\nLoose,one, two\nOpen,"never closed\n')
    [item] = found.items
    assert (item.value.system, item.value.starters) == (long, ("Hello",))
    assert [cause[:7] for cause in found.left_out] == ["Line 2:", "Line 4:", "Line 5:"]


@pytest.mark.parametrize(
    ("sentence", "name"),
    [
        ("You are a grumpy pirate who gives tax advice.", "Grumpy pirate"),
        ("Act as Ada Lovelace, in 1843", "Ada Lovelace"),
        ("...", "New persona"),
    ],
)
def test_a_sentence_is_the_prompt_and_gives_the_name(sentence, name):
    assert (from_sentence(sentence).name, from_sentence(sentence).system) == (name, sentence)


def test_dialogues_keep_each_turn_in_its_role():
    dialogues = turns("List the nouns.", "Understood.", "A red boat", "['boat']")
    persona = only({"dialogues": dialogues}, "nouns.json").value
    assert (persona.name, persona.system) == ("nouns", "")
    assert [(example.user, example.assistant) for example in persona.examples] == [
        ("List the nouns.", "Understood."),
        ("A red boat", "['boat']"),
    ]
    assert only({"dialogues": dialogues[:1]}).value.system == "List the nouns."
