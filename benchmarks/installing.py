"""The peers, and the released Duologue, each installed apart from the code under test."""

import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
PEERS = Path(__file__).with_name("peers")
RELEASED = "6031732"


def installed(name):
    """The folder of a peer's commands. "released" is Duologue as last released."""
    folder = Path(sys.prefix, "peers", name)
    if not (folder / "done").exists():
        listed = tomllib.loads((PEERS / "requirements.toml").read_text())
        wanted = listed.get(name) or [f"git+{ROOT.as_uri()}@{RELEASED}"]
        print(f"Installing {' '.join(wanted)}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *wanted], check=True)
        (folder / "done").touch()
    return folder / "bin"
