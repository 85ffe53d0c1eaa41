"""A process that is killed mid-reply."""

import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from duologue.library.workspace import OWNER
from duologue.store import Database
from tests.support import until
from tests.support.scripted import Reply

LANES, KILLS = 5, 10
WORDS = [f" w{n}" for n in range(1500)]

# Loads everything once, then forks a writer for each line of input. The line names the writer's
# screen, a file where it prints its ids and then its reply. Its database is in the same folder.
WRITERS = """
import os, sys
from duologue import tokens
from duologue.chat import ChatSession
from duologue.connection import Connection
from duologue.conversation import Speaker
from duologue.persona import Persona
from duologue.providers.ollama import Ollama
from duologue.workspace import Workspace

speaker = Speaker(persona=Persona(name="Cat", system="Cat."), model="ollama:scripted")
ChatSession.new(Workspace.local(), speaker).save()
Ollama(Connection(name="ollama", kind="ollama", url=os.environ["OLLAMA_HOST"]))
tokens.count("")
for line in sys.stdin:
    if os.fork() == 0:
        os.environ["DUOLOGUE_HOME"] = os.path.dirname(line)
        chat = ChatSession.new(Workspace.local(), speaker)
        with open(line.strip(), "w") as screen:
            print(os.getpid(), chat.conversation.id, file=screen, flush=True)
            for piece in chat.follow(chat.ask("Count for me")):
                print(piece, end="", file=screen, flush=True)
        os._exit(0)
"""


def kill_after(writers, screen, seconds):
    """Returns the conversation's id, and what was on the screen a second before the kill."""

    def shown():
        return screen.read_text().partition("\n")[2] if screen.exists() else ""

    os.write(writers.stdin.fileno(), f"{screen}\n".encode())
    until(shown, "the reply to start")
    time.sleep(max(seconds - 1, 0))
    earlier = shown() if seconds > 1 else ""
    time.sleep(min(seconds, 1))
    pid, conversation_id = screen.read_text().split()[:2]
    os.kill(int(pid), signal.SIGKILL)
    return conversation_id, earlier


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Needs fork and SIGKILL.")
def test_fifty_kills_at_random_moments_lose_at_most_the_last_second(scripted, tmp_path):
    scripted.respond = lambda messages: Reply(chunks=WORDS, delay=0.05)

    def lane(number):
        chance, home = random.Random(number), tmp_path / f"lane-{number}"
        kills = [kill_after(writers, home / str(n), chance.uniform(0, 2)) for n in range(KILLS)]
        stored = Database.at(home / "duologue.db").store(OWNER).conversations
        return [(stored.load(key)[0].branch(), earlier) for key, earlier in kills]

    with (
        subprocess.Popen([sys.executable, "-c", WRITERS], stdin=subprocess.PIPE) as writers,
        ThreadPoolExecutor(LANES) as lanes,
    ):
        outcomes = [outcome for done in lanes.map(lane, range(LANES)) for outcome in done]

    assert len(outcomes) == 50
    assert sum(bool(earlier) for _, earlier in outcomes) > 15
    for (question, reply), a_second_before in outcomes:
        assert (question.text, reply.status) == ("Count for me", "interrupted")
        assert reply.text.startswith(a_second_before)
        assert "".join(WORDS).startswith(reply.text)
