"""The main job, on a real model."""

import re

from playwright.sync_api import expect

from duologue import config
from duologue.domain.connection import Connection
from duologue.request.replay import what_was_sent
from tests.browser.chatting import download, say, visit
from tests.support.browser import settle
from tests.support.real_models import QUESTIONS


def test_a_chat_on_real_ollama_shows_ollamas_counts(app, page, real_ollama):
    config.add_connection(Connection(name="real", kind="ollama", url=real_ollama.url))
    app.workspace.choose_model("real:smol")
    visit(page, app.url)
    page.get_by_role("textbox", name="Reply limit").fill("16")
    page.keyboard.press("Enter")
    settle(page)
    on_screen = []
    for question in QUESTIONS:
        reply = say(page, question)
        expect(reply).to_contain_text("tokens/s")
        assert "estimated" not in reply.inner_text()
        on_screen.append(
            tuple(map(int, re.search(r"(\d+) in · (\d+) out", reply.inner_text()).groups()))
        )

    saved = download(page)
    turns = saved["messages"][1:]
    assert [turn["content"] for turn in turns[::2]] == QUESTIONS
    assert [turn["role"] for turn in turns] == ["user", "assistant"] * 3
    assert all(turn["content"].strip() for turn in turns)
    counts = [(t["usage"]["input_tokens"], t["usage"]["output_tokens"]) for t in turns[1::2]]
    assert counts == on_screen
    assert all(0 < written <= 16 for _, written in counts)

    conversation = app.workspace.store.conversations.load(saved["id"])[0]
    sent = [what_was_sent(conversation, reply) for reply in conversation.branch()[1::2]]
    assert [read for read, _ in on_screen] == [real_ollama.count(each.body) for each in sent]
