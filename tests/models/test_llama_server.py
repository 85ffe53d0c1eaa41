"""The providers' contract, against a real llama-server.

A clause that names a count or a chunk of the scripted server's is given again here, with real ones.
Left out are the faults that llama-server never has, such as no credit or a rate limit.
"""

import json

import pytest

from duologue.domain.parts import Text, ToolCall
from duologue.domain.receipt import Usage
from duologue.errors import ProviderError
from duologue.providers import wire_body
from duologue.providers.base import End, Notice, Sent
from tests.providers import test_contract as contract
from tests.providers import test_services as services
from tests.providers import test_tools_and_pictures as tools
from tests.providers.calls import EVERY, HISTORY, call, describe, failure, only, start, text
from tests.providers.conftest import models as models
from tests.support import until
from tests.support.llama_server import WINDOW, llama_server
from tests.support.scripted import Reply

MODEL, ENDLESS = "openai:scripted", "On and on. " * 200


@pytest.fixture(scope="module")
def scripted(real_ollama):
    """It serves the GGUF file that Ollama made."""
    blobs = real_ollama.log.with_name("models").glob("blobs/*")
    with llama_server(max(blobs, key=lambda blob: blob.stat().st_size)) as llama:
        yield llama


@pytest.mark.parametrize(
    "clause",
    [
        services.test_each_sampling_setting_is_sent_or_is_named,
        tools.test_a_call_made_on_one_provider_is_answered_on_any_other,
        tools.test_earlier_calls_go_as_text_when_no_tool_is_on_offer,
    ],
)
def test_a_clause_holds_as_it_is_written(models, scripted, clause):
    clause(models, scripted, MODEL)


def test_what_was_sent_and_any_temperature_hold_as_they_are_written(models, scripted):
    sent = contract.test_what_was_sent_is_what_the_server_received
    sent(models, scripted, MODEL, HISTORY, {"temperature": 0.0, "max_tokens": 50})
    contract.test_any_temperature_is_sent_in_range_or_is_said_not_to_apply(models, MODEL)


def test_it_is_listed_with_its_window(models):
    assert MODEL in models.listing(30).models
    assert describe(models, MODEL).window == WINDOW


def test_a_reply_streams_and_has_the_services_counts(models, scripted):
    scripted.say("Purr, 你好 🐈")
    events = call(models, MODEL)
    [usage] = only(Usage, events)
    assert (text(events), events[-1]) == ("Purr, 你好 🐈", End("complete"))
    assert usage.output_tokens >= len(only(Text, events)) > 1
    assert usage.input_tokens > 20 and not usage.estimated


def test_the_reply_limit_is_obeyed_and_reported(models, scripted):
    scripted.say(ENDLESS)
    events = call(models, MODEL, max_tokens=20)
    assert (only(Usage, events)[0].output_tokens, events[-1]) == (20, End("length"))


def test_stop_closes_the_connection_and_frees_the_server(models, scripted):
    scripted.say(ENDLESS)
    job = start(models, MODEL, events := [])
    until(lambda: text(events))
    job.stop()
    assert scripted.requests[0].closed.wait(5)
    until(lambda: not scripted.is_writing(), seconds=5)
    assert not only(End, events)
    assert text(call(models, MODEL)).startswith("You said")


def test_each_fault_is_named_and_holds_no_key(models):
    long = [{"role": "user", "content": "word " * 5000}]
    assert failure(models, MODEL, messages=long).fault == "overflow"
    models.set_key("openai", "a-wrong-key")
    error = failure(models, MODEL)
    assert (error.fault, "a-wrong-key" in str(error)) == ("key", False)


def test_a_server_that_dies_in_mid_reply_is_a_cut(models, scripted):
    scripted.say(ENDLESS)
    job = start(models, MODEL, events := [])
    until(lambda: text(events))
    scripted.kill()
    try:
        with pytest.raises(ProviderError) as raised:
            job.result()
    finally:
        scripted.start()
    assert (raised.value.fault, only(End, events)) == ("cut", [])


def test_a_schema_is_kept_to(models):
    events = call(models, MODEL, schema={"type": "string", "enum": ["yes", "no"]}, max_tokens=9)
    assert text(events).strip() in ('"yes"', '"no"') and events[-1] == End("complete")


def test_a_tool_is_called_and_its_result_goes_back(models, scripted):
    scripted.say(Reply(calls=[("weather", {"city": "Kraków"})]))
    first = call(models, MODEL, tools=(tools.WEATHER,))
    second = call(models, MODEL, tools=(tools.WEATHER,), messages=tools.answered(first))

    [made], [sent] = only(ToolCall, first), only(Sent, second)
    assert (made.tool, json.loads(made.arguments)) == ("weather", {"city": "Kraków"})
    assert first[-1] == second[-1] == End("complete")
    assert scripted.requests[1].messages[-1] == {"role": "tool", "content": "Rain 0"}
    assert wire_body("openai", sent.settings, tools.answered(first)) == scripted.requests[1].body


@pytest.mark.parametrize("other", ["anthropic:scripted", "ollama:scripted", "responses:scripted"])
def test_it_answers_a_call_that_another_provider_made(models, scripted, other):
    tools.test_a_call_made_on_one_provider_is_answered_on_any_other(models, scripted, other)


def test_a_refused_picture_is_never_dropped_in_silence(models, scripted):
    events = call(models, MODEL, messages=tools.SHOWING, blobs={tools.PICTURE.blob: tools.BYTES})
    assert "cannot see" in only(Notice, events)[0].text
    assert "cat.png" in scripted.requests[-1].messages[0]["content"]


def test_one_conversation_moves_to_it_and_away(new_chat, models, scripted):
    chat = new_chat()
    for model in [EVERY[0], MODEL, "anthropic:scripted", MODEL]:
        chat.recast("a", model=model)
        assert "".join(chat.follow(chat.ask(f"Hello, {model}"))) == f"You said: Hello, {model}"
    said = [message.text for message in chat.conversation.branch()]
    assert [message["content"] for message in scripted.requests[-1].messages[-7:]] == said[:-1]
