"""A busy connection moves to aiohttp, and must keep the contract there."""

import subprocess
import sys
import threading

import pytest

from duologue.providers import busy, http
from tests.providers import test_contract as contract
from tests.providers.calls import call, failure, start, text
from tests.support import until
from tests.support.scripted import Reply


def has_moved(models, model):
    return isinstance(models._reach(model)[0].built._client._http._transport, busy.Transport)


@pytest.fixture(params=["openai:scripted", "anthropic:scripted", "ollama:scripted"])
def model(request, models, scripted):
    for _ in range(http.BUSY):
        call(models, request.param)
    until(lambda: has_moved(models, request.param))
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


def test_calls_at_once_move_it_while_they_go_on(models, scripted):
    scripted.say(*[Reply("Hm, well", hold=(hold := threading.Event()))] * http.BUSY)
    heard = [[] for _ in range(http.BUSY)]
    calls = [start(models, "openai:scripted", events) for events in heard]

    until(lambda: len(scripted.requests) == len(calls) and has_moved(models, "openai:scripted"))
    hold.set()
    for job in calls:
        job.result()

    assert list(map(text, heard)) == ["Hm, well"] * http.BUSY


STREAM = b"Content-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.mark.parametrize(
    "wire", [b"nonsense\r\n\r\n", b"HTTP/1.1 200 OK\r\n" + STREAM + b"|zz\r\n"]
)
def test_broken_http_is_a_cut(models, scripted, model, wire):
    scripted.say(Reply(wire=wire.split(b"|")))
    assert failure(models, model).fault == "cut"


@pytest.mark.parametrize("model", ["openai:scripted"], indirect=True)
def test_a_long_header_and_a_status_in_latin_1_are_taken(models, scripted, model):
    event = b'data: {"choices": [{"delta": {"content": "Tea."}, "finish_reason": "stop"}]}\n\n'
    head = b"HTTP/1.1 200 Tr\xe8s bien\r\nLink: " + b"a" * 9000 + b"\r\n" + STREAM
    scripted.say(Reply(wire=[head, b"%x\r\n%s\r\n0\r\n\r\n" % (len(event), event)]))
    assert text(call(models, model)) == "Tea."


def test_a_program_ends_without_a_word_about_its_connections(scripted):
    scripted.respond = lambda messages: Reply("Hm, well", delay=0.05)
    code = "import duologue; duologue.Experiment('haggling', runs=5, model='openai:scripted').run()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
