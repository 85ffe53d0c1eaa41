"""The released databases and backup open whole, and their conversations go on."""

import pytest

from duologue import Chat
from tests.released import internals
from tests.released.frozen import (
    CONVERSATIONS,
    FOLDER,
    IDS,
    LIBRARY,
    NEXT_REQUESTS,
    RUNS,
    SENT,
    USAGE,
    like,
)

pytestmark = pytest.mark.usefixtures("released")


def test_every_conversation_is_whole_and_shows_what_was_sent():
    assert sorted(internals.listed()) == sorted(IDS.values())
    for name, id in IDS.items():
        assert internals.conversation(id) == CONVERSATIONS[name], name
        assert internals.sent(id) == SENT[name], name


def test_search_finds_titles_and_every_branch():
    assert internals.search("marmal") == [IDS["trimmed"]]
    assert internals.search("halfway") == [IDS["duet-unfinished"]]
    assert internals.search("北京 cafe") == [IDS["branches"]]


def test_personas_scenarios_preferences_and_check_runs_are_whole():
    for id, versions in LIBRARY["personas"].items():
        assert internals.persona_versions(id) == versions
    for id, versions in LIBRARY["scenarios"].items():
        assert internals.scenario(id) == versions[-1]
    for name, value in LIBRARY["preferences"].items():
        assert internals.preference(name) == value
    assert internals.draft_scenario() == LIBRARY["draft"]
    assert internals.check_runs() == {run["id"]: run for run in RUNS.values()}


def test_usage_is_whole():
    for name, id in IDS.items():
        totals = USAGE["totals"][name]
        assert like(totals, internals.usage_totals(id)) == pytest.approx(totals), name
    assert like(USAGE["calls"], internals.usage_calls()) == USAGE["calls"]


def test_restoring_the_backup_over_it_adds_nothing():
    assert internals.restore(FOLDER / "backup.duologue") == []

    for name, id in IDS.items():
        assert internals.conversation(id) == CONVERSATIONS[name], name
    for id, versions in LIBRARY["personas"].items():
        assert internals.persona_versions(id) == versions
    assert len(internals.usage_calls()) == len(USAGE["calls"])


@pytest.mark.usefixtures("hosted")
def test_every_conversation_goes_on_with_the_request_that_the_release_would_send(scripted):
    scripted.respond = lambda messages: "And so it goes on."
    for name, id in IDS.items():
        scripted.requests.clear()
        if CONVERSATIONS[name]["kind"] == "chat":
            Chat.resume(id).send("What comes next?")
        else:
            internals.take_a_turn(id)

        [request], [known] = scripted.requests, NEXT_REQUESTS[name]
        assert (request.protocol, request.model) == (known["protocol"], known["model"]), name
        # The card's macros are drawn anew, in its prompt, its example and its reminder.
        fixed = slice(3, -1) if name == "card" else slice(None)
        assert request.messages[fixed] == known["messages"][fixed], name

        now, before = internals.conversation(id), CONVERSATIONS[name]["messages"]
        reply = now["messages"][-1]
        assert now["messages"][: len(before)] == before, name
        assert (reply["text"], reply["status"]) == ("And so it goes on.", "complete"), name
        assert now["tip"] == reply["id"], name
        sent = internals.sent(id)
        assert sent.pop(reply["id"])["body"] == request.body, name
        assert sent == SENT[name], name
