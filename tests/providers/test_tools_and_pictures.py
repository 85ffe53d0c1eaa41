"""What every provider must do with tools and pictures, through its real client library."""

import json

import pytest

from duologue.domain.parts import File, ToolCall, ToolResult
from duologue.domain.tool import MockTool
from duologue.providers import wire_body
from duologue.providers.base import End, Sent
from tests.providers.calls import HISTORY, call, failure, only, text
from tests.support.scripted import Reply

every = pytest.mark.parametrize("model", ["ollama:scripted", "openai:scripted"])

WEATHER = MockTool(name="weather", parameters={"city": "string"}).as_tool()
PICTURE, BYTES = File("ab12", "cat.png", "image/png"), b"\x89PNG\xff\x00 of a cat"
SHOWING = [{"role": "user", "content": "What is this?", "parts": (PICTURE,)}]


def answered(events):
    """The history, then the model's calls in `events`, each with a result."""
    parts = [event for event in events if getattr(event, "opaque", None) or type(event) is ToolCall]
    results = [ToolResult(made.id, f"Rain {n}") for n, made in enumerate(only(ToolCall, events))]
    return [*HISTORY, {"role": "assistant", "content": text(events), "parts": (*parts, *results)}]


@every
def test_tools_are_called_and_their_results_go_back(models, scripted, model):
    calls = [("weather", {"city": "Kraków"}), ("weather", {"city": "Oslo"})]
    scripted.say(Reply("Let me look.", reasoning="Two cities.", calls=calls), "Rain in both.")

    first = call(models, model, tools=(WEATHER,))
    second = call(models, model, tools=(WEATHER,), messages=answered(first))

    assert [(made.tool, json.loads(made.arguments)) for made in only(ToolCall, first)] == calls
    assert (first[-1], text(second)) == (End("complete"), "Rain in both.")
    received, [sent] = scripted.requests[1], only(Sent, second)
    assert received.tools == ["weather"]
    assert received.messages[4:] == [
        {"role": "assistant", "content": "Let me look.", "calls": calls},
        {"role": "tool", "content": "Rain 0"},
        {"role": "tool", "content": "Rain 1"},
    ]
    assert wire_body(sent.protocol, sent.settings, answered(first)) == received.body


@every
def test_a_picture_arrives_whole_and_is_a_placeholder_in_what_was_sent(models, scripted, model):
    [sent] = only(Sent, call(models, model, messages=SHOWING, blobs={PICTURE.blob: BYTES}))

    assert scripted.requests[0].pictures == [BYTES]
    assert scripted.requests[0].messages == [{"role": "user", "content": "What is this?"}]
    assert "<the bytes of cat.png>" in json.dumps(wire_body(sent.protocol, sent.settings, SHOWING))


@every
def test_the_wait_that_a_service_asks_for_is_passed_on(models, scripted, model):
    scripted.say(Reply(error="rate_limit", retry_after=2), Reply(error="rate_limit"))

    assert [failure(models, model).retry_after for _ in range(2)] == [2, None]
