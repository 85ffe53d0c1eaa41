"""The command line and the Python API."""

import json

import pytest
from click.testing import CliRunner

from duologue import Duet, DuologueError, ProviderError, paths
from duologue.cli import main
from duologue.errors import StoreError
from duologue.formats.setups import scenario_toml
from duologue.store.conversations import Conversations
from tests.scenes.conftest import MODEL, ensemble, scenario
from tests.scenes.test_files import config
from tests.support.scripted import Reply


def duologue(*arguments, typed=None):
    return CliRunner().invoke(main, ["duet", *map(str, arguments)], typed, catch_exceptions=False)


def test_a_config_streams_to_the_terminal_and_is_saved(cli, tmp_path, workspace, scripted):
    (tmp_path / "fence.json").write_text(json.dumps(config()))
    scripted.say(Reply("Gwen: Thank\x1b you.\nHuw: Not at all.", delay=0.02))
    done = cli("duet", str(tmp_path / "fence"))
    assert done.stdout.split("\n\n")[:4] == [
        "Huw: Nice leeks.",
        "Gwen: Thank you. [Cut where it began to write Huw's lines.]",
        "Gwen: Is that a goat?",
        "Huw: Line 1.",
    ]
    assert done.stdout.endswith("[The scene ended after its 4 turns.]\n\nSummary: Line 4.\n\n")
    (listed,) = workspace.store.conversations.recent(5)
    assert f"saved as {listed.id}" in done.stderr


def test_json_is_one_value_and_repeats_are_one_to_a_line():
    short = ("debate", "--model", "ollama:scripted", "--turns", 3)
    spoken = [m for m in json.loads(duologue(*short, "--json").stdout)["messages"] if "usage" in m]
    assert [m["name"] for m in spoken] == ["The Shopkeeper", "The Planner", "The Shopkeeper"]
    runs = [json.loads(line) for line in duologue(*short, "--repeat", 3).stdout.splitlines()]
    assert len({run["id"] for run in runs}) == 3
    assert len(json.loads(duologue(*short, "--repeat", 2, "--json").stdout)) == 2


def test_a_missing_model_lists_the_installed_ones_and_stores_nothing(tmp_path, workspace):
    (tmp_path / "fence.json").write_text(json.dumps(config(ai_two_model="llama3:70B")))
    done = duologue(tmp_path / "fence.json")
    assert (done.exit_code, done.stdout) == (1, "")
    assert "llama3:70B" in done.stderr and "one of these: ollama:scripted" in done.stderr
    assert not workspace.store.conversations.recent(5)


def test_a_failure_mid_run_exits_1_and_keeps_the_run(scripted, workspace):
    scripted.say("Fine.", Reply(error="credit"))
    done = duologue("debate", "--model", "openai:scripted", "--json")
    (listed,) = workspace.store.conversations.recent(5)
    assert done.exit_code == 1 and json.loads(done.stdout)["messages"][-1]["content"] == "Fine."
    assert "credit" in done.stderr and listed.id in done.stderr


def test_the_api_steps_directs_retries_and_stores_nothing(scripted):
    duet = Duet(
        "cat", "yoda", model=("ollama:scripted", "openai:scripted"), opening="Mew.", turns=3
    )
    (first,) = duet.run(1)
    assert (first.name, first.model, duet.ending) == ("Yoda", "openai:scripted", "")
    assert first.usage.input_tokens == scripted.requests[0].usage[0]
    duet.whisper("a", "Purr.")
    for direct in (duet.whisper, duet.say):
        with pytest.raises(DuologueError, match='"a" for Cat or "b" for Yoda'):
            direct("Yoda", "Hmm.")
    scripted.say(Reply(error="credit"))
    with pytest.raises(ProviderError):
        duet.run()
    assert [line.text for line in duet.stream()] == ["Line 2.", "Line 3."]
    assert [line.name for line in duet.lines] == ["Cat", "Yoda", "Cat", "Yoda"]
    assert duet.ending == "The scene ended after its 3 turns."
    assert not list(paths.home().glob("*"))


def test_the_api_runs_a_scenario_and_saves_it_when_asked(workspace):
    duet = Duet("interrogation", model="ollama:scripted", turns=2, save=True)
    assert len(duet.run()) == 2 and duet.summary == "Line 3."
    assert workspace.store.conversations.load(duet.id)[0].branch()[-1].text == "Line 3."


@pytest.fixture
def paid(tmp_path):
    path = tmp_path / "paid.toml"
    path.write_text(scenario_toml.dumps(scenario(b={"model": "openai:scripted"}, turns=2)))
    return path


def test_a_file_never_picks_a_paid_model(paid, scripted, workspace):
    assert "--model b=openai:scripted" in duologue(paid).stderr
    with pytest.raises(DuologueError, match="may cost money"):
        Duet(paid)
    assert not scripted.requests
    assert duologue(paid, "--model", "b=openai:scripted").exit_code == 0
    Duet(paid, model={"b": "openai:scripted"}).run()
    workspace.choose_model("openai:scripted", as_default=False)
    Duet(paid).run()
    assert [request.protocol for request in scripted.requests] == ["openai", "ollama"] * 3


def test_json_prints_what_there_is_when_a_save_fails(scripted, monkeypatch):
    def full(*args, **kwargs):
        raise StoreError("The disk is full.")

    monkeypatch.setattr(Conversations, "save", full)
    done = duologue("debate", "--model", MODEL, "--turns", 200, "--json")
    assert done.exit_code == 1 and "disk is full" in done.stderr and len(scripted.requests) == 1
    assert json.loads(done.stdout)["messages"][-1]["content"] == "Line 1."


def test_the_seat_reads_standard_input_and_is_shown_only_what_it_witnessed(tmp_path, scripted):
    whisper = {"turn": 1, "text": "Lie.", "audience": ["bob"]}
    path = tmp_path / "seat.toml"
    path.write_text(scenario_toml.dumps(ensemble("Ann", "Bob", "Me", curveballs=[whisper])))
    refused = duologue(path)
    assert refused.exit_code == 1 and "standard input" in refused.stderr and not scripted.requests

    done = duologue(path, typed="Who did it?\n\n")
    assert done.stdout.split("\n\n")[1:7] == [
        *("Bob: Line 1.", "Me: Who did it?", "Ann: Line 2.", "Bob: Line 3."),
        *("[Me passes.]", "Ann: Line 4."),
    ]
    assert done.exit_code == 0 and "Your input ended" in done.stderr


def test_the_api_plays_a_seat_and_directs_a_larger_cast(scripted):
    duet = Duet("country-house", model=MODEL)
    assert duet.run() == [] and duet.your_turn
    duet.say("me", "Moss, where were you?")
    assert [line.name for line in duet.run()] == ["Moss"]

    panel = Duet("cat", "yoda", "fonz", model=MODEL, turns=3)
    panel.direct("b", "leave")
    assert panel.add("terse", model=MODEL) == "d"
    assert [line.name for line in panel.run()] == ["The Fonz", "Terse", "Cat"]
