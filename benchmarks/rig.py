"""The apps under test, their histories and their model server."""

import json
import random
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from duologue.domain.conversation import Conversation, Speaker
from duologue.domain.message import Message
from duologue.domain.persona import Persona
from duologue.domain.receipt import Receipt, Usage
from duologue.library.workspace import OWNER
from duologue.store import Database
from duologue.store.database import FILE_NAME
from tests.support import free_port, until
from tests.support.app import COMMAND
from tests.support.environment import isolated
from tests.support.scripted import Reply

MODEL = "openai:scripted"
PEERS = Path(__file__).with_name("peers")
_WORDS = "a river of small lights went past the window while **nobody** in the house was looking"


def words(count, seed=0):
    return random.Random(seed).choices(_WORDS.split(), k=count)


class Timed(list):
    """A reply's chunks, which note when the server sent the last of them."""

    sent = None

    def __iter__(self):
        yield from super().__iter__()
        self.sent = time.time()


def paced(tag, tokens, per_second):
    """A reply that starts with FIRST and the tag, and ends with LAST and the tag."""
    middle = [" " + word + ".\n\n" * (n % 80 == 79) for n, word in enumerate(words(tokens - 2))]
    return Reply(chunks=Timed([f"FIRST{tag}x", *middle, f" LAST{tag}x"]), delay=1 / per_second)


class Rig:
    def __init__(self, folder, scripted):
        self.folder, self.scripted = Path(folder), scripted
        self.env = isolated(self.folder / "home", scripted.env) | {
            "BENCH_FOLDER": str(folder),
            "DUOLOGUE_MODEL": MODEL,
            "GRADIO_ANALYTICS_ENABLED": "False",
            "STREAMLIT_BROWSER_GATHER_USAGE_STATS": "false",
            "STREAMLIT_LOGGER_LEVEL": "error",
            "STREAMLIT_SERVER_ADDRESS": "127.0.0.1",
            "STREAMLIT_SERVER_HEADLESS": "true",
        }
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)  # Else a checkout is compiled at each start.
        self.store = Database.at(self.folder / "home" / FILE_NAME).store(OWNER)

    def history(self, size, model=MODEL):
        """Give every app a chat of this many 400-character messages. Returns its query string."""
        persona = Persona(name="Assistant", system="You are a helpful assistant.")
        speaker = Speaker(persona=persona, persona_id="assistant", model=model, temperature=0.7)
        chat, log = Conversation(title="Benchmark", speakers={"a": speaker}), []
        for n in range(size):
            text = f"HELD{size - n}x " + " ".join(words(90, n))[:400].rpartition(" ")[0]
            receipt = Receipt(model=model, usage=Usage(input_tokens=900, output_tokens=90))
            fields = {"speaker": "a", "receipt": receipt} if n % 2 else {"speaker": "user"}
            chat.add(Message(parent=chat.tip, text=text, **fields))
            log.append({"role": ("user", "assistant")[n % 2], "content": text})
        self.store.conversations.create(chat)
        (self.folder / f"{size}.json").write_text(json.dumps(log))
        return f"/?c={chat.id}&size={size}"

    @contextmanager
    def serving(self, app, size=0):
        """Start an app, and yield its address and process once its port is open."""
        command = {
            "Duologue": [COMMAND],
            "Tutorial": [sys.executable, "-m", "streamlit", "run", PEERS / "tutorial.py"],
            "Gradio": [sys.executable, PEERS / "gradio_chat.py", str(size)],
        }[app]
        port = free_port()
        env = self.env | {"STREAMLIT_SERVER_PORT": str(port), "GRADIO_SERVER_PORT": str(port)}
        process = subprocess.Popen(command, env=env, cwd=self.folder, stdout=subprocess.DEVNULL)
        try:
            until(lambda: _listening(port), app)
            yield f"http://127.0.0.1:{port}", psutil.Process(process.pid)
        finally:
            process.kill()
            process.wait()


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
