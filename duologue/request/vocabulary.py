"""tiktoken's o200k_base encoding, from the copy in `data/`."""

import functools
import sqlite3
import threading
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import regex

if TYPE_CHECKING:
    from tiktoken import Encoding

_FILE = Path(__file__).parent / "data" / "o200k_base.sqlite"
PATTERN = _FILE.with_suffix(".pattern").read_text("utf-8")

_MOST_LOOKUPS = 10_000  # For one text. It is under SQLite's limit on variables.

_loading = threading.Lock()
_sparing = 0


def spare(texts: int = 12) -> None:
    """For a short-lived process: look up what its first texts need, and do not load all the rest.

    The counts are the same, and it saves a fifth of a second.
    """
    global _sparing
    _sparing = texts


def encoding_for(text: str) -> "Encoding":
    global _sparing
    with _loading:
        if _sparing and (needed := _possible_tokens(text)) is not None:
            _sparing -= 1
            return _encoding(ranks(needed))
        _sparing = 0
        return _whole()


def ranks(only: Iterable[bytes] | None = None) -> dict[bytes, int]:
    wanted = list(only or ())
    where = "" if only is None else f"WHERE token IN ({','.join('?' * len(wanted))})"
    with closing(sqlite3.connect(f"{_FILE.as_uri()}?immutable=1", uri=True)) as table:
        return dict(table.execute(f"SELECT token, rank FROM ranks {where}", wanted))


def _possible_tokens(text: str) -> set[bytes] | None:
    """A token never crosses the pattern's pieces. None if there are too many to look up."""
    if len(text) > _MOST_LOOKUPS or regex.search(r"\p{Cs}", text):
        return None
    pieces = {piece.encode() for piece in regex.findall(PATTERN, text)}
    if sum(len(piece) ** 2 for piece in pieces) > _MOST_LOOKUPS:
        return None
    runs = {p[at:end] for p in pieces for end in range(len(p) + 1) for at in range(end)}
    return runs | {bytes([byte]) for byte in range(256)}


@functools.cache
def _whole() -> "Encoding":
    return _encoding(ranks())


def _encoding(merges: dict[bytes, int]) -> "Encoding":
    from tiktoken import Encoding

    encoding = Encoding("o200k_base", pat_str=PATTERN, mergeable_ranks=merges, special_tokens={})
    merges.clear()  # The encoder has a copy of its own, and the whole of this one is 20 MB.
    return encoding
