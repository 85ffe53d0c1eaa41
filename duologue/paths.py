"""Where Duologue keeps a user's data, and where its own files are."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parent

#: The folder with app.py, pages/ and personas/: inside the package in a wheel, else beside it.
APP = _PACKAGE / "_app" if (_PACKAGE / "_app").is_dir() else _PACKAGE.parent


def home() -> Path:
    """The folder for the database and config.toml. It may not exist yet."""
    chosen = os.environ.get("DUOLOGUE_HOME")
    return Path(chosen).expanduser() if chosen else platformdirs.user_data_path("duologue", False)
