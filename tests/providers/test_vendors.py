"""A service must be unable to tell our requests from those of its vendor's own library."""

import os

import pytest

from duologue import config
from duologue.domain.connection import Connection
from tests.providers.calls import call, text

#: These say which library is calling, and how its bytes are sent.
INCIDENTAL = ("user-agent", "x-stainless", "accept-encoding", "content-length", "connection")


def from_openai(scripted, body):
    import openai

    stream = openai.OpenAI().chat.completions.create(**body)
    return "".join(c.delta.content or "" for chunk in stream for c in chunk.choices)


def from_responses(scripted, body):
    import openai

    own = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", "X-Team"], openai.omit)
    stream = openai.OpenAI(default_headers=own).responses.create(**body)
    return "".join(e.delta for e in stream if e.type == "response.output_text.delta")


def from_anthropic(scripted, body):
    import anthropic

    stream = anthropic.Anthropic().messages.create(**body)
    return "".join(e.delta.text for e in stream if e.type == "content_block_delta")


def from_ollama(scripted, body):
    import ollama

    client = ollama.Client(scripted.url, headers={"Authorization": "Bearer its-key"})
    del body["truncate"], body["shift"]  # It has no way to send these.
    body["tools"] = []
    return "".join(part.message.content for part in client.chat(**body))


def essence(received):
    headers = {k: v for k, v in received.headers.items() if not k.startswith(INCIDENTAL)}
    return received.path, headers, received.body


@pytest.mark.parametrize(
    ("name", "vendor"),
    [
        ("openai", from_openai),
        ("responses", from_responses),
        ("anthropic", from_anthropic),
        ("box", from_ollama),
    ],
)
def test_the_request_and_the_reply_are_as_with_the_vendors_library(models, scripted, name, vendor):
    os.environ.update(OPENAI_ORG_ID="org", OPENAI_PROJECT_ID="project")
    os.environ.update(
        OPENAI_CUSTOM_HEADERS="X-Team: tea",
        ANTHROPIC_CUSTOM_HEADERS="X-Team: a: b\nAuthorization: Bearer gateway",
    )
    config.add_connection(Connection(name="box", kind="ollama", url=scripted.url, key="its-key"))

    said = text(call(models, f"{name}:scripted", max_tokens=50))

    assert vendor(scripted, scripted.requests[0].body) == said == "You said: 你好, café?"
    ours, theirs = map(essence, scripted.requests)
    if name == "anthropic":  # For gateways.
        assert ours[1].pop("x-api-key") == os.environ["ANTHROPIC_API_KEY"]
    assert ours == theirs
