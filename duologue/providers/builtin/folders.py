"""Finds a built-in model's files, on disk or in Hugging Face's cache, and reads what it can do.

A model is a GGUF file, or a folder of safetensors with their configuration and tokenizer.
"""

import functools
import importlib.util
import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from duologue.errors import ProviderError
from duologue.providers.builtin import gguf, hub, offers

#: OWNER/REPO, or OWNER/REPO/FILE.gguf, where the file may be in a folder.
_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/((?:\w[\w.-]*/)*\w[\w.+-]*\.gguf))?", re.ASCII)
_MAX_HUB_NAME = 300
#: The width of the layers in a model of seven billion parameters. At four billion it is at most
#: 3,072. A mixture of experts can be large and narrow, so it is known by the size of its weights.
_LARGE_WIDTH, _LARGE_BYTES = 3584, 10_000_000_000


class HubName(NamedTuple):
    repository: str
    file: str | None  # A GGUF file in it. None means the repository's safetensors.


class Installed(NamedTuple):
    """A model that is ready to run."""

    path: Path
    weight_bytes: int
    template: str
    window: int | None
    sees_pictures: bool = False
    width: int | None = None  # Of its layers.

    @property
    def thinks(self) -> bool:
        """Whether its chat template has a setting for thinking."""
        return bool(re.search("enable_thinking|reasoning_effort", self.template))

    @property
    def calls_tools_itself(self) -> bool:
        """Whether it was trained on tools, as its chat template shows, and is large enough.

        SmolLM3 3B was trained on them, yet it says that it has booked a table and calls nothing.
        """
        large = (self.width or 0) >= _LARGE_WIDTH or self.weight_bytes >= _LARGE_BYTES
        return large and bool(re.search(r"\btools\b", self.template))


def hub_name(name: str) -> HubName | None:
    match = _HUB_NAME.fullmatch(name) if len(name) <= _MAX_HUB_NAME else None
    if not match or gguf.is_gguf(match[1]):  # models/small.gguf is a path.
        return None
    return HubName(match[1], match[2])


def cache() -> Path:
    return Path(hub.library().constants.HF_HUB_CACHE)


def find(name: str) -> Path | None:
    """A model's folder or GGUF file, or None.

    The cache is tried first, so that a cached model's name, which a visitor may use, never opens
    a local path of the same name.
    """
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's raises on an unknown user)
    exists = os.path.isdir(path) or (gguf.is_gguf(name) and os.path.isfile(path))  # noqa: PTH112, PTH113
    return cached(name) or (path.absolute() if exists else None)


def cached(name: str) -> Path | None:
    """Where a model from the hub is, if all that it needs to run has been downloaded."""
    if not (named := hub_name(name)):
        return None
    try:
        file = hub.library().try_to_load_from_cache(named.repository, named.file or "config.json")
    except hub.library().errors.HFValidationError:
        return None
    if not isinstance(file, str):
        return None
    path = Path(file) if named.file else Path(file).parent
    return None if _lacking(path) else path


def installed(name: str) -> Installed:
    """Find and read a model. Raises ProviderError if it is absent, damaged or not made for chat."""
    if not (path := find(name)):
        advice = (
            "Give a GGUF file, a folder, or a Hugging Face name such as "
            "HuggingFaceTB/SmolLM2-1.7B-Instruct or OWNER/REPO/FILE.gguf."
        )
        raise ProviderError("unknown_model", f"There is no model at “{name[:200]}”. {advice}")
    if file := _lacking(path):
        advice = "Name a GGUF file, or a folder that holds a Hugging Face model in safetensors."
        raise ProviderError("setup", f"“{name}” has no {file}. {advice}")
    try:
        model = _read_folder(path) if path.is_dir() else _read_gguf(path)
    except (OSError, ValueError) as error:
        advice = "Download it again, or choose another model."
        raise ProviderError("setup", f"“{name}” cannot be read: {error}. {advice}") from None
    if not model.template:
        advice = "Choose one that is tuned for chat; its name often ends in Instruct."
        raise ProviderError("setup", f"“{name}” has no chat template. {advice}")
    return model


def weights(path: Path) -> list[Path]:
    """The files that hold a model's weights, whether or not they exist."""
    if not path.is_dir():
        return [path.with_name(name) for name in gguf.parts(path.name)]
    shards = _read_json(path / "model.safetensors.index.json").get("weight_map", {})
    return [path / name for name in sorted(set(shards.values())) or ["model.safetensors"]]


def chat_models() -> list[str]:
    """The offered models, downloaded or not, and then the other chat models in the cache."""
    if not engine_installed():
        return []
    names = []
    for repository in hub.library().scan_cache_dir(cache()).repos if cache().is_dir() else ():
        if main := repository.refs.get("main"):
            files = (file.file_path.relative_to(main.snapshot_path) for file in main.files)
            models = (file.as_posix() for file in files if gguf.is_first_part(file.name))
            names += [repository.repo_id, *(f"{repository.repo_id}/{file}" for file in models)]
    downloaded = sorted(filter(_is_cached_chat_model, names))
    return list(dict.fromkeys([*(offer.name for offer in offers.OFFERS), *downloaded]))


@functools.cache
def engine_installed() -> bool:
    return importlib.util.find_spec("mistralrs") is not None


def _is_cached_chat_model(name: str) -> bool:
    try:
        return bool(cached(name) and installed(name))
    except ProviderError:
        return False


def _lacking(path: Path) -> str | None:
    """The name of the first file that a model needs and does not have."""
    settings = ["config.json", "tokenizer.json", "tokenizer_config.json"] if path.is_dir() else []
    needed = [*(path / name for name in settings), *weights(path)]
    return next((file.name for file in needed if not file.is_file()), None)


def _read_gguf(path: Path) -> Installed:
    first = weights(path)[0]
    settings = gguf.settings(first)
    architecture = settings.get("general.architecture")
    window = _whole(settings.get(f"{architecture}.context_length"))
    width = _whole(settings.get(f"{architecture}.embedding_length"))
    template = str(settings.get("tokenizer.chat_template", ""))
    return Installed(first, _weight_bytes(path), template, window, width=width)


def _read_folder(folder: Path) -> Installed:
    if (file := folder / "chat_template.jinja").is_file():
        template = file.read_text("utf-8", "replace")
    else:
        settings = _read_json(folder / "chat_template.json")
        settings = settings or _read_json(folder / "tokenizer_config.json")
        template = str(settings.get("chat_template", ""))
    config = _read_json(folder / "config.json")
    text = config.get("text_config", config)
    window, width = _whole(text.get("max_position_embeddings")), _whole(text.get("hidden_size"))
    sees = "vision_config" in config
    return Installed(folder.resolve(), _weight_bytes(folder), template, window, sees, width)


def _weight_bytes(path: Path) -> int:
    return sum(file.stat().st_size for file in weights(path))


def _whole(setting: object) -> int | None:
    return setting if isinstance(setting, int) else None


def _read_json(path: Path) -> dict[str, Any]:
    """One of a model's JSON files; empty if it is missing or damaged."""
    try:
        return _parse(path, path.stat().st_mtime_ns)
    except (OSError, ValueError, TypeError):
        return {}


@functools.lru_cache(maxsize=256)
def _parse(path: Path, modified: int) -> dict[str, Any]:
    """`modified` is only part of the cache's key, so that a changed file is read again."""
    return dict(json.loads(path.read_bytes()))
