"""A busy connection moves to aiohttp, and must keep the contract there."""

import subprocess
import sys
import threading

import pytest

from duologue.providers import sdk
from tests.providers import test_contract as contract
from tests.providers.calls import start
from tests.support import until
from tests.support.scripted import Reply


@pytest.fixture(params=["openai:scripted", "anthropic:scripted"])
def model(request, models, scripted):
    scripted.say(*[Reply("Hm, well", hold=(hold := threading.Event()))] * (sdk.BUSY + 1))
    calls = [start(models, request.param, []) for _ in range(sdk.BUSY + 1)]
    until(lambda: len(scripted.requests) == len(calls))
    hold.set()
    for call in calls:
        call.result()
    client = models._reach(request.param)[0].built._client
    until(lambda: "aiohttp" in type(client._client._client._transport).__module__)
    scripted.reset()
    return request.param


@pytest.mark.parametrize(
    "clause",
    [
        contract.test_a_reply_streams_and_has_the_services_counts,
        contract.test_stop_closes_the_connection_of_a_silent_model,
        contract.test_each_fault_is_named_after_one_request_and_holds_no_key,
        contract.test_a_fault_inside_a_stream_comes_after_its_text,
        contract.test_a_dropped_connection_is_a_cut,
    ],
)
def test_the_contract_holds(models, scripted, model, clause):
    clause(models, scripted, model)


def test_a_program_ends_without_a_word_about_its_connections(scripted):
    scripted.respond = lambda messages: Reply("Hm, well", delay=0.05)
    code = "import duologue; duologue.Experiment('haggling', runs=5, model='openai:scripted').run()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
