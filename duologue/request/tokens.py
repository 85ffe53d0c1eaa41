"""Token estimates, from the copy of tiktoken's o200k_base vocabulary in `data/`."""

import functools
import gzip
import hashlib
import os
import tempfile
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from duologue.domain.parts import File, Part, Thinking, ToolCall, ToolResult
from duologue.errors import DuologueError

if TYPE_CHECKING:
    from tiktoken import Encoding

    from duologue.providers.base import WireMessage

#: What a chat template adds to each message, and once more to open the reply.
PER_MESSAGE = 4
PER_REQUEST = 3

VOCABULARY = Path(__file__).parent / "data" / "o200k_base.tiktoken.gz"
_SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
_CACHE_NAME = "fb374d419588a4632f3f557e76b4b70aebbca790"  # tiktoken's name for it.
_SLICE = 10_000  # tiktoken's pattern gives up on very long unbroken runs.

_loading = threading.Lock()


def read_vocabulary(path: Path) -> bytes:
    """Check the file before tiktoken does, since its answer to a bad one is to download another."""
    data = gzip.decompress(path.read_bytes())
    if hashlib.sha256(data).hexdigest() != _SHA256:
        raise DuologueError(f"{path.name} is damaged. Install Duologue again.")
    return data


@functools.cache
def _encoding() -> "Encoding":
    from tiktoken import Encoding
    from tiktoken_ext.openai_public import o200k_base  # type: ignore[import-untyped]

    before = os.environ.get("TIKTOKEN_CACHE_DIR")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, _CACHE_NAME).write_bytes(read_vocabulary(VOCABULARY))
        os.environ["TIKTOKEN_CACHE_DIR"] = folder
        try:
            parts = o200k_base()
        finally:
            if before is None:
                del os.environ["TIKTOKEN_CACHE_DIR"]
            else:
                os.environ["TIKTOKEN_CACHE_DIR"] = before
    encoding = Encoding(**parts)
    parts["mergeable_ranks"].clear()  # The encoder has a copy of its own, and this one is 20 MB.
    return encoding


def count(text: str) -> int:
    with _loading:
        encoding = _encoding()
    slices = range(0, len(text), _SLICE)
    return sum(len(encoding.encode_ordinary(text[at : at + _SLICE])) for at in slices)


def count_message(text: str) -> int:
    """What a message adds to a request. Short ones are remembered, as each is sent many times."""
    return (_remembered(text) if len(text) <= _SLICE else count(text)) + PER_MESSAGE


def count_parts(parts: Iterable[Part]) -> int:
    """What pictures, tool calls and their results add to a message."""
    size = 0
    for part in parts:
        match part:
            case File():
                size += part.tokens
            case ToolCall():
                size += count_message(part.tool + part.arguments) + PER_MESSAGE
            case ToolResult():
                size += count_message(part.result)
            case Thinking():
                size += count(part.thinking)
    return size


def count_request(turns: "Iterable[WireMessage]") -> int:
    return (
        sum(count_message(t["content"]) + count_parts(t.get("parts", ())) for t in turns)
        + PER_REQUEST
    )


_remembered = functools.lru_cache(maxsize=8192)(count)
