"""The released config.toml and keys.toml still reach each kind of service."""

import pytest

from duologue import Chat
from tests.released.frozen import FOLDER


@pytest.mark.usefixtures("hosted")
@pytest.mark.parametrize(
    ("model", "path", "credential"),
    [
        ("studio:scripted", "/v1/chat/completions", "fake-studio-key"),
        ("router:scripted", "/v1/chat/completions", "key-from-a-variable"),
        ("attic:scripted", "/api/chat", ""),
        ("work:scripted", "/openai/", "fake-azure-key"),
        ("glm:glm-5.3", "/api/paas/v4/chat/completions", "fake-zhipu-key"),
        ("aws:scripted", "/model/scripted/", "/eu-west-2/"),
        ("agents:AGENT1/ALIAS1", "/agents/AGENT1/agentAliases/ALIAS1/", "/eu-west-1/"),
    ],
)
def test_a_connection_answers_with_its_own_key(
    home, scripted, monkeypatch, model, path, credential
):
    for file in ("config.toml", "keys.toml"):
        text = (FOLDER / file).read_text(encoding="utf-8")
        (home / file).write_text(text.replace("http://127.0.0.1:8000", scripted.url))
    monkeypatch.setenv("ROUTER_KEY", "key-from-a-variable")

    assert Chat(model).send("Hello").text == "You said: Hello"

    [request] = scripted.requests
    assert request.path.startswith(path)
    given = request.headers.get("api-key") or request.headers.get("authorization", "")
    assert (credential in given) if credential else not given
