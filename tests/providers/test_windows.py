"""What local servers say of a model's window, each in its own way."""

from duologue.providers.base import ASSUMED_WINDOW, Notice
from tests.providers.calls import HISTORY, call, describe, only

OLLAMA = "ollama:scripted"


def test_lm_studios_loaded_length_comes_from_its_own_api(models, scripted):
    listed = [{"id": name, "owned_by": "organization_owner"} for name in ("awake", "asleep")]
    own = [
        {"id": "awake", "state": "loaded", "loaded_context_length": 2500},
        {"id": "asleep", "state": "not-loaded", "max_context_length": 131_072},
    ]
    scripted.pages = {"/v1/models": {"data": listed}, "/api/v0/models": {"data": own}}
    assert [describe(models, f"openai:{each['id']}").window for each in own] == [2500, 4096]


def test_a_model_that_llama_cpps_router_has_not_loaded_has_a_window_marked_as_assumed(
    models, scripted
):
    loaded = {"id": "awake", "owned_by": "llamacpp", "meta": {"n_ctx": 2500}}
    scripted.pages = {"/v1/models": {"data": [loaded, {"id": "asleep", "owned_by": "llamacpp"}]}}
    found = [describe(models, f"openai:{name}") for name in ("awake", "asleep")]
    assert [(i.window, i.window_known) for i in found] == [(2500, True), (ASSUMED_WINDOW, False)]


def test_another_clients_smaller_window_does_not_win_on_ollama(models, scripted):
    scripted.window = 256
    scripted.pages = {"/api/ps": {"models": [{"name": "scripted:latest", "context_length": 128}]}}
    assert describe(models, OLLAMA).window == 256


def test_what_ollama_adds_to_a_request_is_budgeted_and_mentioned(models, scripted):
    added = [{"role": "user", "content": "x" * 288}]
    shown = {"parameters": "num_ctx 1000", "system": "You are a fox.", "messages": added}
    scripted.pages = {"/api/show": shown}
    assert describe(models, OLLAMA).window == 900

    events = call(models, OLLAMA, messages=HISTORY[1:], window=900)

    messages, system = (notice.text for notice in only(Notice, events))
    assert "about 100 tokens" in messages and "the model's own" in system
    assert scripted.requests[0].body["options"]["num_ctx"] == 1000
