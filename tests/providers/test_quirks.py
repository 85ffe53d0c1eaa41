"""Replies and faults as real servers send them."""

import os
import socket

import pytest

from duologue import config
from duologue.domain.connection import Connection
from duologue.domain.parts import Thinking
from duologue.domain.receipt import Usage
from duologue.providers import wire_body
from duologue.providers.base import End, Notice, Sent
from tests.providers.calls import HISTORY, call, failure, only, text
from tests.support.chats import contents, say
from tests.support.scripted import Reply

MODEL = "openai:scripted"


def delta(**fields):
    return {"choices": [{"delta": fields}]}


def refusal(status, message, **fields):
    return Reply(raw=(status, {"error": {"message": message, **fields}}))


def test_content_that_comes_as_parts_is_read(models, scripted):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "A plan."}]}
    parts = [delta(content=[thought]), delta(content=[{"type": "text", "text": "Tea is "}])]
    scripted.say(Reply("ready.", events=parts))
    events = call(models, MODEL)

    assert (only(Thinking, events), text(events)) == ([Thinking("A plan.")], "Tea is ready.")


@pytest.mark.parametrize("details", [{}, {"completion_tokens_details": {"reasoning_tokens": 900}}])
def test_thinking_that_only_the_total_shows_is_counted(models, scripted, details):
    counts = {"prompt_tokens": 20, "completion_tokens": 5, "total_tokens": 925, **details}
    scripted.say(Reply("Tea.", events=[{"usage": counts}], usage=None))

    assert only(Usage, call(models, MODEL)) == [
        Usage(input_tokens=20, output_tokens=905, reasoning_tokens=900)
    ]


def test_the_done_line_alone_ends_a_reply(models, scripted):
    scripted.say(Reply("Tea.", finish=None))

    assert call(models, MODEL)[-1] == End("complete")


def test_a_whole_completion_in_place_of_a_stream_is_the_reply(models, scripted):
    choice = {"message": {"content": "Tea."}, "finish_reason": "stop"}
    scripted.say(Reply(raw=(200, {"choices": [choice]})))
    events = call(models, MODEL)

    assert (text(events), events[-1]) == ("Tea.", End("complete"))


def test_an_answer_with_nothing_in_it_is_an_empty_reply(new_chat, scripted):
    scripted.say(Reply(raw=(200, "")))

    assert say(new_chat(model=MODEL), "Tea?").receipt.fault == "empty"


@pytest.mark.parametrize("model", [MODEL, "bedrock:scripted"])
def test_a_model_with_no_system_role_gets_its_prompt_in_the_first_turn(models, scripted, model):
    scripted.say(Reply(invalid="This model doesn't support system messages."))
    events = call(models, model)

    assert scripted.requests[1].messages[0] == {
        "role": "user",
        "content": "You are a cat.\n\nHello",
    }
    assert "no system role" in only(Notice, events)[0].text
    sent = only(Sent, events)[-1]
    assert wire_body(sent.protocol, sent.settings, HISTORY) == scripted.requests[1].body


@pytest.mark.parametrize("status", [413, 429])
def test_a_request_too_large_for_the_rate_limit_is_trimmed(new_chat, scripted, status):
    chat = new_chat(model=MODEL)
    for number in range(6):
        say(chat, f"Line {number}. " + "kettle on the hob " * 12)
    said = "Request too large for this model on tokens per minute (TPM): Limit 600."
    scripted.say(refusal(status, said, code="rate_limit_exceeded"), "Tea.")

    assert say(chat, "Tea?").text == "Tea."
    assert len(contents(scripted.requests[-1])) < len(contents(scripted.requests[-2]))


UPSTREAM = {"metadata": {"raw": "This model's maximum context length is 8192 tokens."}}


@pytest.mark.parametrize(
    ("reply", "fault", "words"),
    [
        (refusal(200, "The GPU fell off the bus."), "server", "fell off the bus"),
        (refusal(404, "No endpoints found matching your data policy."), "refused", "data policy"),
        (refusal(404, "This model is only supported in v1/responses."), "refused", "v1/responses"),
        (refusal(403, "Your input was flagged by moderation."), "refused", "flagged"),
        (refusal(403, "Access denied due to Firewall rules."), "refused", "Firewall"),
        (refusal(402, "Add credits, or ask for fewer max_tokens."), "credit", "fewer max_tokens"),
        (refusal(400, "Provider returned error", **UPSTREAM), "overflow", "8192"),
        (refusal(400, "Cannot truncate prompt with n_keep (9) >= n_ctx (8)"), "overflow", "n_ctx"),
        (refusal(400, "The input token count (9) exceeds the maximum"), "overflow", "token count"),
        (refusal(429, "Your account is locked.", code="1112"), "refused", "locked"),
        (refusal(429, "Your plan has expired.", code="1309"), "credit", "expired"),
        (Reply(raw=(400, [{"error": {"message": "API key not valid."}}])), "key", "not valid"),
        (Reply(raw=(502, "<html>Bad gateway</html>")), "server", "a web page"),
    ],
)
def test_a_fault_is_of_its_kind_and_keeps_the_services_words(models, scripted, reply, fault, words):
    scripted.say(reply)
    error = failure(models, MODEL)

    assert error.fault == fault
    assert words in str(error)


@pytest.fixture
def place():
    """The address of a proxy that is down."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.parametrize("scheme", ["socks", "socks5"])
def test_a_proxy_is_never_used_for_this_machine(cli, scheme, place):
    env = {"ALL_PROXY": f"{scheme}://{place}", "NO_PROXY": "", "no_proxy": ""}

    assert cli("ask", "Tea?", "--model", "ollama:scripted", env=env).stdout == "You said: Tea?\n"


@pytest.mark.parametrize("scheme", ["socks", "ftp"])
def test_a_proxy_that_fails_is_named_without_its_password(models, scheme, place):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
    os.environ["ALL_PROXY"] = f"{scheme}://me:hunter2@{place}"
    config.add_connection(Connection(name="far", url="http://models.invalid/v1"))
    said = str(failure(models, "far:scripted"))

    assert place in said
    assert "hunter2" not in said


def test_a_host_that_cannot_be_written_in_a_request_is_named(models):
    config.add_connection(Connection(name="odd", url="http://127.0.0.999/v1"))

    assert "no address" in str(failure(models, "odd:scripted"))


def test_pipes_carry_utf8_whatever_the_code_page(cli):
    asked = "“Tea” 🐈"
    result = cli(
        "ask", "-", "--model", "ollama:scripted", stdin=asked, env={"PYTHONIOENCODING": "cp1252"}
    )

    assert result.stdout == f"You said: {asked}\n"
