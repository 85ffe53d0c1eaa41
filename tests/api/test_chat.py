"""The Python API's Chat."""

import asyncio
import json
import subprocess
import sys
import threading

import pytest

from duologue import Chat, ProviderError, paths
from tests.support import until
from tests.support.chats import contents
from tests.support.scripted import Reply

MODEL = "ollama:scripted"


def test_send_forget_and_reset_store_nothing(scripted):
    chat = Chat(model=MODEL, system="You are a cat.", temperature=0.9)
    scripted.say("Mrow.")
    reply = chat.send("Hello", temperature=0.1, max_tokens=200, remember=False)
    chat.send("One")
    chat.reset()
    chat.send("Two")

    first, second, third = scripted.requests
    assert (reply.text, reply.usage.input_tokens) == ("Mrow.", first.usage[0])
    assert [r.body["options"]["temperature"] for r in scripted.requests] == [0.1, 0.9, 0.9]
    assert contents(second) == ["You are a cat.", "One"]
    assert contents(third) == ["You are a cat.", "Two"]
    assert not paths.home().exists()


def test_a_persona_by_name_or_dialogues_file_keeps_its_examples_after_reset(scripted, tmp_path):
    turns = [{"role": "user", "content": "List words."}, {"role": "assistant", "content": "[]"}]
    (tmp_path / "words.json").write_text(json.dumps({"dialogues": turns}))
    chat = Chat(MODEL, persona=tmp_path / "words.json")
    chat.send("One")
    chat.reset()
    chat.send("Two")
    Chat(MODEL, persona="yoda").send("Hello there")

    assert contents(scripted.requests[1])[-3:] == ["List words.", "[]", "Two"]
    assert "Yoda" in contents(scripted.requests[2])[0]
    assert not paths.home().exists()


def test_stream_yields_as_it_comes_and_leaving_it_stops_the_model(scripted):
    scripted.say(Reply("One two three", hold=threading.Event()))
    chat = Chat(MODEL)
    for piece in chat.stream("Count"):
        assert piece == "One"
        break

    until(lambda: scripted.requests[0].closed)
    assert (chat.last.text, chat.last.status) == ("One", "stopped")


def test_a_failure_raises_and_a_second_try_is_not_doubled(scripted):
    scripted.say(Reply(error="credit"))
    chat = Chat("openai:scripted")
    with pytest.raises(ProviderError) as raised:
        chat.send("Hello")
    chat.send("Hello")

    assert raised.value.fault == "credit"
    assert contents(scripted.requests[-1]) == ["Hello"]


def test_starting_from_a_history_in_each_form(scripted, tmp_path):
    first = Chat(MODEL, system="Be brief.")
    first.send("Q1")
    (tmp_path / "chat.json").write_text(json.dumps(first.export()))

    for history in (first.messages, first.export(), tmp_path / "chat.json"):
        Chat(MODEL, history=history).send("Q2")
        assert contents(scripted.requests[-1]) == ["Be brief.", "Q1", "You said: Q1", "Q2"]
    assert Chat(MODEL, history=[]).send("Q").status == "complete"


def test_a_saved_chat_is_in_the_apps_history_and_resumes(workspace):
    chat = Chat(MODEL, save=True)
    chat.send("Q1")
    Chat.resume(chat.id).send("Q2")

    assert len(workspace.store.conversations.load(chat.id)[0].messages) == 4


def test_it_works_inside_a_running_event_loop():
    async def notebook_cell():
        return Chat(MODEL).send("Hello").text

    outcome = []
    thread = threading.Thread(target=lambda: outcome.append(asyncio.run(notebook_cell())))
    thread.start()
    thread.join()
    assert outcome == ["You said: Hello"]


def test_it_never_loads_streamlit():
    code = (
        "import sys; from duologue import Chat, Duet; Chat('ollama:scripted').send('Hi'); "
        "print('streamlit' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "False\n", done.stderr
