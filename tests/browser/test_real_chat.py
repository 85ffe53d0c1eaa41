"""The main job, on real models."""

import re

from playwright.sync_api import expect

from duologue.request.replay import what_was_sent
from tests.browser.chatting import download, say, visit
from tests.support.browser import settle

QUESTIONS = ["Name a colour.", "Name another one.", "Which did you name first?"]


def ollamas_count(url, body):
    """Ask Ollama again, without the app, how long the same request is."""
    import httpx

    body = body | {"stream": False, "options": body["options"] | {"num_predict": 1}}
    answer = httpx.post(f"{url}/api/chat", json=body, timeout=120, trust_env=False)
    return answer.json()["prompt_eval_count"]


def hold_a_chat(page, app):
    """Returns the download, and the requests made again from the database."""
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
    return [read for read, _ in on_screen], sent


def test_a_chat_on_real_ollama_shows_ollamas_counts(start_app, page, real_ollama):
    shown, sent = hold_a_chat(page, start_app({"OLLAMA_HOST": real_ollama.url}))

    assert shown == [ollamas_count(real_ollama.url, each.body) for each in sent]


def test_a_chat_on_the_built_in_model_shows_its_own_counts(app, page, small_model, real_ollama):
    app.workspace.store.preferences.set("model", small_model)
    shown, sent = hold_a_chat(page, app)

    expect(page.get_by_text("only a taste")).to_be_visible()
    # Ollama has the same model, so its tokenizer is an independent count of the same messages.
    bodies = [{"model": "smol", "messages": each.turns, "options": {}} for each in sent]
    assert shown == [ollamas_count(real_ollama.url, body) for body in bodies]
