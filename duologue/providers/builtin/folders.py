"""Where a built-in model's files are: in a folder that the user named, or in Hugging Face's cache.

Pages ask on every run, so this reads the cache's documented layout and imports nothing.
"""

import functools
import importlib.util
import json
import os
import re
from pathlib import Path
from typing import Any

from duologue.providers.builtin import sizes

BUILTIN_MODEL = f"builtin:{sizes.DEFAULT.name}"

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def is_hub_name(name: str) -> bool:
    return bool(_HUB_NAME.fullmatch(name)) and len(name) < 200


def cache() -> Path:
    base = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    home = Path(os.environ.get("HF_HOME") or base / "huggingface")
    chosen = os.environ.get("HF_HUB_CACHE") or os.environ.get("HUGGINGFACE_HUB_CACHE")
    return Path(os.path.expandvars(Path(chosen or home / "hub").expanduser()))


def find(name: str) -> Path | None:
    """The cache comes first, so that a name which a visitor may use never means a folder."""
    folder = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's raises on an unknown user)
    return cached(name) or (folder if os.path.isdir(folder) else None)  # noqa: PTH112


def cached(name: str) -> Path | None:
    """The folder of a model from the hub, if all that it needs to run has been downloaded."""
    if not is_hub_name(name):
        return None
    repository = cache() / f"models--{name.replace('/', '--')}"
    try:
        folder = repository / "snapshots" / (repository / "refs/main").read_text("ascii").strip()
    except (OSError, ValueError):
        return None
    return None if lacking(folder) else folder


def lacking(folder: Path) -> str | None:
    """The first file that a model needs and its folder does not have."""
    shards = read(folder / "model.safetensors.index.json").get("weight_map", {})
    weights = sorted(set(shards.values())) or ["model.safetensors"]
    needed = ["config.json", "tokenizer.json", "tokenizer_config.json", *weights]
    return next((file for file in needed if not (folder / file).is_file()), None)


def can_chat(folder: Path) -> bool:
    return (folder / "chat_template.jinja").is_file() or bool(_template(folder))


def thinks(folder: Path) -> bool:
    """Whether the model's template has a setting for thinking."""
    return bool(re.search("enable_thinking|reasoning_effort", _template(folder)))


def _template(folder: Path) -> str:
    if (file := folder / "chat_template.jinja").is_file():
        return file.read_text("utf-8", "replace")
    settings = read(folder / "chat_template.json") or read(folder / "tokenizer_config.json")
    return str(settings.get("chat_template", ""))


def chat_models() -> list[str]:
    """The default model, then the other chat models in the cache."""
    if not engine_installed():
        return []
    found = sorted(path.name.removeprefix("models--") for path in cache().glob("models--*"))
    names = (name.replace("--", "/", 1) for name in found)
    others = [name for name in names if (folder := cached(name)) and can_chat(folder)]
    return list(dict.fromkeys([sizes.DEFAULT.name, *others]))


@functools.cache
def engine_installed() -> bool:
    return importlib.util.find_spec("mistralrs") is not None


def read(path: Path) -> dict[str, Any]:
    """One of a model's JSON files; empty if it is missing or damaged."""
    try:
        return _parse(path, path.stat().st_mtime_ns)
    except (OSError, ValueError, TypeError):
        return {}


@functools.lru_cache(maxsize=256)
def _parse(path: Path, modified: int) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes()))
