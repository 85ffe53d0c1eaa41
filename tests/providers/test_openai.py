"""What is particular to OpenAI, Azure, Zhipu and compatible servers."""

import os

import pytest

from duologue import config
from duologue.domain.connection import OPENAI_URL, ZHIPU_MAINLAND_URL, Connection
from duologue.domain.parts import Thinking
from duologue.domain.receipt import Usage
from duologue.providers import faults, prices
from duologue.providers.base import ASSUMED_WINDOW, End
from tests.providers.calls import call, describe, failure, only, text
from tests.support.scripted import Reply

THOUSAND = Usage(input_tokens=1000, output_tokens=1000)


def test_untidy_chunks_are_read(models, scripted):
    details = {
        "prompt_tokens_details": {"cached_tokens": 4},
        "completion_tokens_details": {"reasoning_tokens": 2},
    }
    chunks = [
        {"choices": None},
        {"choices": [{"delta": None}], "usage": {"total_tokens": 3}},
        {"choices": [{"delta": {"reasoning": "Hm."}}]},
        {"choices": [{"delta": {"refusal": "I would rather not."}}]},
        {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 7, **details}},
    ]
    scripted.say(Reply(events=chunks, usage=None))

    events = call(models, "openai:scripted")

    assert (text(events), only(Thinking, events)) == ("I would rather not.", [Thinking("Hm.")])
    assert only(Usage, events) == [
        Usage(input_tokens=9, output_tokens=7, cached_tokens=4, reasoning_tokens=2)
    ]


def test_json_of_another_shape_is_a_fault_of_the_server(models, scripted):
    scripted.say(Reply(events=[{"choices": ["text"]}]))

    assert "garbled" in str(failure(models, "openai:scripted"))


def test_an_address_without_v1_is_explained(models, scripted):
    os.environ["OPENAI_BASE_URL"] = scripted.url

    assert "Most end in /v1" in str(failure(models, "openai:scripted"))


def test_the_window_is_the_servers_own_or_else_marked_as_assumed(models, scripted):
    scripted.models = ["scripted-512", "text-embedding-3-small"]

    assert describe(models, "openai:scripted-512").window == 512
    unlisted = describe(models, "openai:deepseek-r1")
    assert (unlisted.window, unlisted.window_known) == (ASSUMED_WINDOW, False)
    assert [m for m in models.listing(30).models if "openai:" in m] == ["openai:scripted-512"]


def test_only_a_vendors_own_address_gets_its_prices_and_windows(models):
    real = Connection(name="a", url=OPENAI_URL)
    lookalike = Connection(name="b", url="https://models.example/v1")

    assert prices.cost(real, "gpt-4o", THOUSAND) == pytest.approx(0.0125)
    assert prices.window(real, "gpt-4o") == 128_000
    assert prices.cost(real, "no-such-model", THOUSAND) is None
    assert prices.cost(lookalike, "gpt-4o", THOUSAND) is None
    assert models.cost("openai:gpt-4o", THOUSAND) == pytest.approx(0.0125)  # Through a proxy.
    assert models.cost("openai:gpt-oss-20b", THOUSAND) is None
    assert models.cost("ollama:deepseek-r1:8b", THOUSAND) == 0
    assert models.cost("ollama:gpt-oss:120b-cloud", THOUSAND) is None
    assert models.cost("removed:model", THOUSAND) is None


def test_zhipus_two_addresses_have_their_own_prices():
    abroad = Connection(name="a", kind="zhipu")
    mainland = abroad.but(url=ZHIPU_MAINLAND_URL)

    costs = {prices.cost(connection, "glm-5.2", THOUSAND) for connection in (abroad, mainland)}

    assert len(costs - {None}) == 2


def test_an_azure_deployment_is_priced_as_the_model_behind_it(models, scripted):
    assert models.cost("azure:scripted", THOUSAND) is None
    scripted.say(Reply("Hi", events=[{"choices": [], "model": "gpt-4o-2024-08-06"}]))

    call(models, "azure:scripted")

    assert models.cost("azure:scripted", THOUSAND) == pytest.approx(0.0125)


def test_a_pasted_azure_target_address_works(models, scripted):
    pasted = f"{scripted.url}/openai/deployments/scripted/chat/completions?api-version=2025-01-01"
    config.add_connection(Connection(name="work", kind="azure", url=pasted, key="work-key"))

    assert call(models, "work:scripted")[-1] == End("complete")


@pytest.mark.parametrize(
    ("reason", "fault"),
    [
        ("sensitive", "refused"),
        ("content_filter", "refused"),
        ("network_error", "server"),
        ("model_context_window_exceeded", "overflow"),
    ],
)
def test_finish_reasons_that_are_failures(models, scripted, reason, fault):
    scripted.say(Reply("Half a", finish=reason))

    assert failure(models, "zhipu:glm-4.7").fault == fault


def test_zhipu_is_greedy_at_zero(models, scripted):
    call(models, "zhipu:glm-4.7", temperature=0)

    assert scripted.requests[0].body["do_sample"] is False


@pytest.mark.parametrize("name", ["chatglm_pro", "chatglm_std", "chatglm_lite"])
def test_zhipus_retired_names_point_to_current_ones(models, scripted, name):
    assert "glm-5.3" in str(failure(models, f"zhipu:{name}"))
    assert not scripted.requests


def test_a_self_hosted_chatglm_is_just_a_compatible_server(models, scripted):
    scripted.models = ["chatglm_pro"]

    assert call(models, "openai:chatglm_pro")[-1] == End("complete")


@pytest.mark.parametrize(
    ("said", "gone"),
    [
        ("Unknown field: stream_options", "stream_options"),
        ("'max_tokens' is not supported. Use 'max_completion_tokens'.", "max_tokens"),
    ],
)
def test_a_server_that_refuses_an_optional_field_is_asked_without_it(models, scripted, said, gone):
    scripted.say(Reply(invalid=said))

    assert call(models, "openai:scripted", max_tokens=50)[-1] == End("complete")
    assert [gone in request.body for request in scripted.requests] == [True, False]
    assert 50 in scripted.requests[-1].body.values()


def test_a_temperature_out_of_range_is_not_taken_for_no_temperature(models, scripted):
    scripted.say(Reply(invalid="temperature: range 0..1"))

    assert "range 0..1" in str(failure(models, "openai:scripted", temperature=1.5))
    assert describe(models, "openai:scripted").takes_temperature


@pytest.mark.parametrize(
    "said",
    [
        "Bad key sk-proj-0123456789abcdef!",
        "Bad key sk-pr***********cdef.",
        "Bad key: sk-proj-012...",
        "word " * 100_000,
        "x" * 100_000,
        "<!DOCTYPE html><title>cdef</title>",
        "\x1b[2Jcleared",
    ],
    ids=lambda said: said[:24],
)
def test_what_a_server_says_is_quoted_briefly_and_without_the_key(said):
    connection = Connection(name="a", url="localhost:1", key="sk-proj-0123456789abcdef")

    message = str(faults.failure(connection, "server", said))

    assert len(message) < 400
    assert message.isprintable()
    assert "sk-pr" not in message
    assert "cdef" not in message
