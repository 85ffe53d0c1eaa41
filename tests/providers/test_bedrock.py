"""What is particular to Bedrock's models and agents."""

import os
import sys

import pytest

from duologue import config
from duologue.domain.connection import Connection
from duologue.domain.receipt import Source, Usage
from duologue.providers.base import End, Notice
from tests.providers.calls import AGENT, HISTORY, call, describe, failure, only, text
from tests.support.scripted import Reply


def trace(**step):
    return "trace", {"trace": step}


def test_an_agent_gets_the_history_once_under_a_new_session_each_turn(models, scripted):
    call(models, AGENT, messages=HISTORY[:2])
    call(models, AGENT, messages=HISTORY)

    assert list(scripted.sessions.values()) == [HISTORY[1:2], HISTORY[1:]]


def test_an_agents_controls_are_said_not_to_apply(models):
    info = describe(models, AGENT)
    [notice] = only(Notice, call(models, AGENT, temperature=0.5, max_tokens=9))

    assert not (info.takes_system or info.takes_temperature or info.takes_max_tokens)
    assert "system prompt, temperature or reply limit" in notice.text


def test_a_character_split_between_chunks_is_joined(models, scripted):
    data = "你好".encode()
    scripted.say(Reply(chunks=[data[:4], data[4:]]))

    assert text(call(models, AGENT)) == "你好"


def test_citations_and_actions_are_shown(models, scripted):
    reference = {
        "content": {"text": "Cats sleep a lot."},
        "location": {"type": "S3", "s3Location": {"uri": "s3://notes/cats.txt"}},
    }
    action = {
        "actionGroupName": "weather",
        "function": "forecast",
        "parameters": [{"name": "city", "value": "Leeds"}],
    }
    events = [
        trace(orchestrationTrace={"invocationInput": {"actionGroupInvocationInput": action}}),
        ("chunk", {"attribution": {"citations": [{"retrievedReferences": [reference] * 2}]}}),
    ]
    scripted.say(Reply("Rain.", events=events))

    assert only(Source, call(models, AGENT)) == [
        Source(kind="action", title="weather: forecast", detail="city=Leeds"),
        Source(kind="citation", title="s3://notes/cats.txt", detail="Cats sleep a lot."),
    ]


@pytest.mark.parametrize(
    ("event", "words"),
    [
        (("returnControl", {"invocationId": "1"}), "run an action"),
        (trace(failureTrace={"failureReason": "The Lambda timed out"}), "Lambda timed out"),
    ],
)
def test_an_agent_that_gives_no_answer_says_why(models, scripted, event, words):
    scripted.say(Reply(events=[event]))

    assert words in str(failure(models, AGENT))


@pytest.mark.parametrize("name", ["scripted", "scripted/far-too-long-an-alias", "a/../b"])
def test_a_badly_named_agent_is_not_called(models, scripted, name):
    assert "AGENT/ALIAS" in str(failure(models, f"bedrock-agent:{name}"))
    assert not scripted.requests


def test_cached_tokens_are_added_to_converses_input(models, scripted):
    counts = {"inputTokens": 5, "outputTokens": 2, "totalTokens": 37}
    cache = {"cacheReadInputTokens": 20, "cacheWriteInputTokens": 10}
    scripted.say(Reply("Hi", events=[("metadata", {"usage": counts | cache})], usage=None))

    usage = only(Usage, call(models, "bedrock:scripted"))

    assert usage == [
        Usage(input_tokens=35, output_tokens=2, cached_tokens=20, cache_write_tokens=10)
    ]


def test_a_guardrail_is_a_refusal(models, scripted):
    scripted.say(Reply("Blocked.", finish="guardrail_intervened"))

    assert failure(models, "bedrock:scripted").fault == "refused"


def test_aws_is_left_alone_until_bedrock_is_set_up(models, scripted):
    assert not [model for model in models.listing(30).models if "bedrock" in model]
    assert not [r for r in scripted.lookups if "AWS4" in r.headers.get("authorization", "")]

    config.add_connection(Connection(name="aws", kind="bedrock", region="eu-west-2"))

    assert {"aws:scripted", "aws:us.scripted"} <= set(models.listing(30).models)
    assert "/eu-west-2/" in scripted.lookups[-1].headers["authorization"]


@pytest.mark.parametrize(
    ("variable", "advice"),
    [("AWS_DEFAULT_REGION", "AWS_REGION"), ("AWS_ACCESS_KEY_ID", "AWS_PROFILE")],
)
def test_what_aws_lacks_is_named_and_a_retry_finds_it(models, variable, advice):
    value = os.environ.pop(variable)
    assert advice in str(failure(models, "bedrock:scripted"))

    os.environ[variable] = value
    assert call(models, "bedrock:scripted")[-1] == End("complete")


def test_a_missing_extra_is_named(models, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    for module in ("bedrock.aws", "bedrock.converse", "bedrock.agent"):
        monkeypatch.delitem(sys.modules, f"duologue.providers.{module}", raising=False)

    assert "pip install boto3" in str(failure(models, AGENT))


def test_a_known_model_has_a_window_and_a_price(models):
    model = "bedrock:us.amazon.nova-lite-v1:0"

    assert describe(models, model).window > 100_000
    assert models.cost(model, Usage(input_tokens=1000, output_tokens=1000)) > 0


def test_profiles_past_the_first_page_are_listed(models, scripted):
    config.add_connection(Connection(name="aws", kind="bedrock"))
    assert "aws:us.scripted" in models.listing(30).models


def test_a_form_that_anthropic_wants_filled_in_is_no_unknown_model(models, scripted):
    said = "Model use case details have not been submitted for this account."
    scripted.say(Reply(raw=(404, {"__type": "ResourceNotFoundException", "message": said})))
    error = failure(models, "bedrock:scripted")
    assert (error.fault, said in str(error)) == ("key", True)
