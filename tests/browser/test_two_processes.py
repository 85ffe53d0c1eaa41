"""Two processes on one PostgreSQL, behind a real nginx that takes them in turn."""

import os
import threading

import httpx
from playwright.sync_api import expect

from duologue.library.workspace import Workspace
from duologue.store.access import Token
from tests.browser.chatting import lines, type_and_send, visit
from tests.lab.experiments.support import start
from tests.support import free_port, until
from tests.support.nginx import nginx
from tests.support.scripted import Reply


def test_feeds_tokens_limits_and_experiments_hold_across_both(
    start_app, postgres_url, page, scripted, cli, tmp_path
):
    port = free_port()
    os.environ["DUOLOGUE_DATABASE_URL"] = postgres_url
    hosted = {
        "DUOLOGUE_PUBLIC_URL": f"http://127.0.0.1:{port}",
        "DUOLOGUE_MODEL": "ollama:scripted",
    }
    workspace = Workspace.local()
    with nginx(tmp_path, start_app(hosted).port, start_app(hosted).port, port=port) as url:

        def statuses(secret, count):
            body = {
                "model": "terse",
                "messages": [{"role": "user", "content": "Hi"}],
                "max_tokens": 99,
            }
            headers = {"Authorization": f"Bearer {secret}"}
            with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
                return [
                    client.post("/v1/chat/completions", json=body).status_code for _ in range(count)
                ]

        tokens = workspace.store.tokens
        scripted.respond = lambda messages: Reply("Hello.", usage=(400, 99))
        assert statuses(tokens.create(Token(daily_tokens=1000)), 4) == [200, 200, 429, 429]
        hasty = tokens.create(token := Token(requests_a_minute=1))
        until(lambda: tokens.requests(token).seconds_left() > 5, "a minute with time left in it")
        assert statuses(hasty, 3) == [200, 429, 429]
        tokens.revoke(token.id)
        assert statuses(hasty, 2) == [401, 401]

        scripted.say(Reply("Half and the rest.", hold=(hold := threading.Event())))
        visit(page, url)
        type_and_send(page, "Talk")
        expect(lines(page).last).to_contain_text("Half")
        hold.set()
        expect(lines(page).last).to_contain_text("the rest.")

    scripted.reset()
    scripted.say(Reply("Hm, well", hold=threading.Event()))
    going = start(workspace, runs=1)
    until(lambda: scripted.requests)
    assert "running already" in cli("experiment", "--resume", going.head.id).stderr
    going.job.stop()
    assert len(scripted.requests) == 1
