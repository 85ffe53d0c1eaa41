"""The providers' contract, as far as it needs no scripted reply, against a real llama-server."""

import shutil
import subprocess

import httpx
import pytest

from duologue import config
from duologue.domain.connection import Connection
from duologue.domain.parts import Text
from duologue.domain.receipt import Usage
from duologue.providers import Models
from duologue.providers.base import End
from tests.providers.calls import call, describe, failure, only, start, text
from tests.support import free_port, missing, until

MODEL, KEY = "llama:smol", "a-key-for-llama-server"
STORY = [{"role": "user", "content": "Tell me a very long story."}]


@pytest.fixture(scope="module")
def url(real_ollama):
    """It serves the GGUF file that Ollama made."""
    if not shutil.which("llama-server"):
        missing("llama-server is not on PATH. Get it from conda-forge's llama.cpp.")
    blobs = real_ollama.log.with_name("models").glob("blobs/*")
    weights, port = max(blobs, key=lambda blob: blob.stat().st_size), free_port()
    flags = f"--host 127.0.0.1 --port {port} -a smol -c 2048 -np 1 -t 1 --api-key {KEY}"
    command = ["llama-server", "-m", weights, *flags.split()]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        client = httpx.Client(transport=httpx.HTTPTransport(retries=8))
        try:
            until(lambda: client.get(f"http://127.0.0.1:{port}/health").is_success)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


@pytest.fixture
def models(url):
    config.add_connection(Connection(name="llama", url=url, key=KEY))
    return Models()


def test_it_is_listed_with_its_window(models):
    assert MODEL in models.listing(30).models
    assert describe(models, MODEL).window == 2048


def test_a_reply_streams_with_its_counts_and_obeys_its_limit(models):
    events = call(models, MODEL, messages=STORY, max_tokens=5, temperature=0)

    [usage] = only(Usage, events)
    assert len(only(Text, events)) > 1 and events[-1] == End("length")
    assert (usage.output_tokens, usage.estimated) == (5, False)


def test_stop_frees_the_server_for_a_whole_conversation(models):
    story = start(models, MODEL, events := [], messages=STORY, temperature=0)
    until(lambda: text(events))
    story.stop()

    assert not only(End, events)
    assert text(call(models, MODEL, max_tokens=5))


def test_a_schema_is_kept_to(models):
    schema = {"type": "string", "enum": ["yes", "no"]}
    events = call(models, MODEL, schema=schema, max_tokens=9, temperature=0)

    assert text(events).strip() in ('"yes"', '"no"') and events[-1] == End("complete")


def test_too_long_a_request_and_a_wrong_key_are_named(models):
    long = [{"role": "user", "content": "word " * 5000}]
    assert failure(models, MODEL, messages=long).fault == "overflow"
    models.set_key("llama", "wrong")
    assert failure(models, MODEL).fault == "key"
