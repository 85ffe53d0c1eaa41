"""simonw's llm, unchanged, as a client of /v1. It is installed apart, on the first run."""

import os
import subprocess

from benchmarks.installing import installed
from duologue.server.v1.snippets import snippets
from duologue.store.access import Token


def test_the_snippet_for_llm_runs_as_it_is(app, tmp_path):
    env = {
        **os.environ,
        "PATH": f"{installed('llm')}{os.pathsep}{os.environ['PATH']}",
        "LLM_USER_PATH": str(tmp_path),
        "DUOLOGUE_TOKEN": app.workspace.store.tokens.create(Token()),
    }
    _, code = snippets(f"{app.url}/v1", "yoda")["llm"]

    done = subprocess.run(["sh", "-ec", code], env=env, input="", capture_output=True, text=True)
    assert "You said: Hello" in done.stdout, done.stderr
