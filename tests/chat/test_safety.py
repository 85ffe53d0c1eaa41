"""Nothing is lost: not to a crash, another process, or a database that fails."""

import gc
import os
import random
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest

from duologue import paths, session
from duologue.chat import ChatSession
from duologue.errors import NotFoundError, StoreError
from tests.chat.conftest import finish, say, stored, texts
from tests.support import until
from tests.support.scripted import Reply

# Imports once, then forks a writer for each line of input. Each has a file for a screen, where it
# prints its ids and then its reply as it grows.
WRITERS = """
import os, sys
import duologue.providers.ollama
from duologue import tokens
from duologue.chat import ChatSession
from duologue.conversation import Speaker
from duologue.persona import Persona
from duologue.workspace import Workspace

tokens.count("")
for line in sys.stdin:
    if os.fork() == 0:
        speaker = Speaker(persona=Persona(name="Cat", system="Cat."), model="ollama:scripted")
        chat = ChatSession.new(Workspace.local(), speaker)
        with open(line.strip(), "w") as screen:
            print(os.getpid(), chat.conversation.id, file=screen, flush=True)
            for piece in chat.follow(chat.ask("Count for me")):
                print(piece, end="", file=screen, flush=True)
        os._exit(0)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Needs fork and SIGKILL.")
def test_fifty_kills_at_random_moments_lose_at_most_the_last_second(workspace, scripted, tmp_path):
    words = [f" w{n}" for n in range(1500)]
    scripted.respond = lambda messages: Reply(chunks=words, delay=0.05)
    chance = random.Random(0)
    outcomes = []

    def kill(screen, after):
        def seen():
            return screen.read_text().partition("\n") if screen.exists() else ("", "", "")

        until(lambda: seen()[2], "the reply to start")
        time.sleep(max(after - 1, 0))
        earlier = seen()[2] if after > 1 else ""
        time.sleep(min(after, 1))
        pid, conversation_id = seen()[0].split()
        os.kill(int(pid), signal.SIGKILL)
        outcomes.append((conversation_id, earlier))

    command = [sys.executable, "-c", WRITERS]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as writers:
        for batch in range(10):
            screens = [tmp_path / f"screen-{batch}-{n}" for n in range(5)]
            writers.stdin.write("".join(f"{screen}\n" for screen in screens))
            writers.stdin.flush()
            killers = [
                threading.Thread(target=kill, args=(screen, chance.uniform(0, 1.8)))
                for screen in screens
            ]
            for killer in killers:
                killer.start()
            for killer in killers:
                killer.join()

    assert len(outcomes) == 50
    assert sum(bool(earlier) for _, earlier in outcomes) > 15
    for conversation_id, a_second_before in outcomes:
        question, reply = workspace.store.conversations.load(conversation_id)[0].branch()
        assert (question.text, reply.status) == ("Count for me", "interrupted")
        assert reply.text.startswith(a_second_before)
        assert "".join(words).startswith(reply.text)


def test_two_tabs_share_one_session(chat, workspace):
    say(chat, "Hello")
    assert ChatSession.open(workspace, chat.conversation.id) is chat


def test_the_command_line_beside_an_open_chat_adds_to_it(chat, scripted, cli):
    scripted.say("A1", "A2", "A3")
    say(chat, "Q1")
    assert cli("ask", "Q2", "--continue", chat.conversation.id).returncode == 0
    say(chat, "Q3")

    assert texts(stored(chat)) == ["Q1", "A1", "Q2", "A2", "Q3", "A3"]


def test_two_processes_writing_at_once_both_keep_their_messages(chat, scripted, cli):
    hold = threading.Event()
    scripted.say("A1", Reply("Slow answer", hold=hold), "Quick answer")
    say(chat, "Q1")
    reply = chat.ask("From the app")
    until(lambda: reply.text)
    assert cli("ask", "From the shell", "--continue", chat.conversation.id).returncode == 0
    hold.set()
    finish(chat)
    chat.refresh()

    all_said = ["Q1", "A1", "From the app", "Slow answer", "From the shell", "Quick answer"]
    assert texts(stored(chat)) == texts(chat.conversation) == all_said


def test_a_conversation_resumes_on_another_provider(workspace, scripted, cli):
    first = cli("ask", "Q1", "--model", "ollama:scripted", "--system", "Be brief.")
    chat = ChatSession.open(workspace, first.stderr.split()[-1])
    chat.recast("a", model="openai:scripted")
    say(chat, "Q2")

    assert scripted.requests[1].protocol != scripted.requests[0].protocol
    sent = [message["content"] for message in scripted.requests[1].messages]
    assert sent == ["Be brief.", "Q1", "You said: Q1", "Q2"]


def database():
    return closing(sqlite3.connect(paths.home() / "duologue.db", isolation_level=None))


def test_when_writes_fail_the_text_stays_and_is_saved_later(chat):
    say(chat, "Q1")
    with database() as other:
        other.execute(
            "CREATE TRIGGER fault BEFORE INSERT ON messages BEGIN SELECT RAISE(FAIL, 'no'); END"
        )
        say(chat, "Q2")
        chat.refresh()
        assert isinstance(chat.saver.error, StoreError)
        assert len(texts(chat.conversation)) == 4
        assert len(texts(stored(chat))) == 2
        other.execute("DROP TRIGGER fault")
    chat.save()

    assert chat.saver.error is None
    assert stored(chat).messages == chat.conversation.messages


def test_a_failed_read_writes_nothing(workspace, cli):
    conversation_id = cli("ask", "Q1", "--model", "ollama:scripted").stderr.split()[-1]
    with database() as other:
        other.execute("ALTER TABLE messages RENAME TO elsewhere")
        before = list(other.iterdump())
        with pytest.raises(StoreError):
            ChatSession.open(workspace, conversation_id)
        assert list(other.iterdump()) == before
        other.execute("ALTER TABLE elsewhere RENAME TO messages")

    assert texts(ChatSession.open(workspace, conversation_id).conversation)[0] == "Q1"


def test_deleting_stops_the_reply_and_nothing_brings_it_back(chat, workspace, scripted):
    scripted.say(Reply("Going on and on", hold=threading.Event()))
    reply = chat.ask("Talk")
    until(lambda: reply.text)
    session.delete(workspace, chat.conversation.id)
    until(lambda: scripted.requests[0].closed)
    chat.update(title="Back again")

    with pytest.raises(NotFoundError):
        ChatSession.open(workspace, chat.conversation.id)


def test_a_session_that_nobody_holds_leaves_memory(workspace, cli):
    conversation_id = cli("ask", "Q1", "--model", "ollama:scripted").stderr.split()[-1]
    chat = ChatSession.open(workspace, conversation_id)
    say(chat, "Q2")
    chat.marker = True
    del chat
    gc.collect()

    assert not hasattr(ChatSession.open(workspace, conversation_id), "marker")
