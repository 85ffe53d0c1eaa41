"""What the release downloaded still imports, and its database still gives those downloads."""

import csv
import json
import re
import shutil
from html import unescape

import pytest

from duologue import Chat, Duet
from tests.released import internals
from tests.released.frozen import (
    CONVERSATIONS,
    DOWNLOADS,
    FOLDER,
    IDS,
    LIBRARY,
    NEXT_REQUESTS,
    RUNS,
    SENT,
    json_lines,
    like,
)

DOWNLOADED = [path.stem for path in sorted(DOWNLOADS.glob("*.json")) if path.stem in IDS]
KEEPER, CARTOGRAPHER = (versions[-1] for versions in LIBRARY["personas"].values())
[[_, SCENARIO]] = LIBRARY["scenarios"].values()


def imported(file):
    """The ids of all that a file adds, none of which may come with a warning."""
    items = json.loads(internals.command("import", DOWNLOADS / file, "--json"))
    assert [item["warnings"] for item in items] == [[]] * len(items)
    return [item["id"] for item in items]


def exported(id):
    return json.loads(internals.command("export", id))


def text_of(file):
    return (DOWNLOADS / file).read_text(encoding="utf-8")


def rows(data):
    return list(csv.DictReader(data.decode("utf-8-sig").splitlines()))


@pytest.fixture
def database(home):
    shutil.copyfile(FOLDER / "duologue.db", home / "duologue.db")


@pytest.mark.parametrize("name", DOWNLOADED)
def test_a_conversation_imports_whole_and_shows_what_was_sent(name):
    assert imported(f"{name}.json") == [IDS[name]]

    assert internals.conversation(IDS[name]) == CONVERSATIONS[name]
    assert internals.sent(IDS[name]) == SENT[name]


@pytest.mark.usefixtures("database")
def test_a_download_of_a_stored_conversation_adds_nothing_to_it():
    for name in DOWNLOADED:
        internals.command("import", DOWNLOADS / f"{name}.json")
        assert internals.conversation(IDS[name]) == CONVERSATIONS[name], name
    assert sorted(internals.listed()) == sorted(IDS.values())


def test_a_downloaded_chat_and_duet_go_on(scripted):
    Chat("ollama:scripted", history=DOWNLOADS / "branches.json").send("What comes next?")
    internals.take_a_turn(*imported("duet.json"))

    known = NEXT_REQUESTS["branches"] + NEXT_REQUESTS["duet"]
    assert [r.messages for r in scripted.requests] == [r["messages"] for r in known]


@pytest.mark.parametrize("file", ["branches.jsonl", "duet.jsonl"])
def test_each_line_of_a_fine_tuning_file_imports_as_a_chat(file):
    known = [line["messages"] for line in json_lines(text_of(file))]

    assert like(known, [exported(id)["messages"] for id in imported(file)]) == known


@pytest.mark.parametrize(
    ("file", "persona"),
    [("persona.toml", KEEPER), ("card.toml", CARTOGRAPHER)],
    ids=["persona", "card"],
)
def test_a_persona_file_imports_whole(file, persona):
    assert internals.persona_versions(*imported(file)) == [persona]


@pytest.mark.parametrize("file", ["card.png", "card-v3.json"])
def test_a_card_imports_whole(file):
    [persona] = internals.persona_versions(*imported(file))

    # A picture is compressed again on its way in, so its bytes may differ.
    assert bool(persona.pop("picture", "")) == (file == "card.png")
    assert persona == {key: value for key, value in CARTOGRAPHER.items() if key != "picture"}


def test_a_scenario_imports_whole_and_runs(scripted):
    known = SCENARIO | {"a": SCENARIO["a"] | {"persona": KEEPER}}
    assert internals.scenario(*imported("scenario.toml")) == known

    Duet(DOWNLOADS / "scenario.toml", model=("ollama:scripted", "openai:scripted")).run(1)
    assert scripted.requests[0].body == next(iter(SENT["duet"].values()))["body"]


@pytest.mark.usefixtures("database")
def test_the_database_gives_the_same_messages_markdown_and_fine_tuning_lines():
    for name in DOWNLOADED:
        known = json.loads(text_of(f"{name}.json"))["messages"]
        if CONVERSATIONS[name]["kind"] == "duet":  # An unfinished line may have been thinking.
            known = [message for message in known if message.get("remember", True)]
        fixed = slice(1 if name == "card" else 0, None)  # The card's prompt draws its macros anew.
        assert like(known, exported(IDS[name])["messages"])[fixed] == known[fixed], name
    script = internals.command("export", IDS["branches"], "--format", "markdown")
    assert script == text_of("branches.md")
    lines = internals.command("export", IDS["branches"], "--format", "openai")
    assert json_lines(lines) == json_lines(text_of("branches.jsonl"))


@pytest.mark.usefixtures("database")
def test_a_duets_script_and_fine_tuning_lines_gain_the_premise_and_lose_nothing():
    title, cast, premise, *rest = internals.command(
        "export", IDS["duet"], "--format", "markdown"
    ).split("\n\n")
    assert "\n\n".join([title, cast, *rest]) == text_of("duet.md")
    lines = json_lines(internals.command("export", IDS["duet"], "--format", "openai"))
    for new, old in zip(lines, json_lines(text_of("duet.jsonl")), strict=True):
        said = "\n\n".join(message["content"] for message in new["messages"][1:])
        lines = [line for m in old["messages"][1:] for line in m["content"].split("\n")]
        assert re.search(".*".join(map(re.escape, lines)), said, re.DOTALL)
        prompt, briefing = new["messages"][0]["content"].split("\n\nThe scene: ")
        assert prompt == old["messages"][0]["content"]
        assert briefing.startswith(premise.removeprefix("> "))


@pytest.mark.usefixtures("database")
@pytest.mark.parametrize("file", ["duet.html", "duet-with-secrets.html"])
def test_a_web_page_shows_and_hides_the_same_lines(file):
    texts = [message["text"] for message in CONVERSATIONS["duet"]["messages"]]
    texts += [SCENARIO["a"]["secret"], SCENARIO["b"]["secret"]]

    def shown(page):
        return [text for text in texts if text in unescape(page)]

    page = internals.web_page(IDS["duet"], secrets="secrets" in file)
    assert shown(page) == shown(text_of(file))


@pytest.mark.usefixtures("database")
def test_the_database_gives_the_same_check_results_and_usage():
    run = RUNS["compared"]["id"]
    known = json.loads(text_of("checks.json"))
    assert like(known, internals.check_json(run)) == known

    sheets = {"checks.csv": internals.check_csv(run), "usage.csv": internals.usage_csv()}
    for file, data in sheets.items():
        known = rows((DOWNLOADS / file).read_bytes())
        assert like(known, rows(data)) == known, file
