"""Counting by tiktoken's o200k_base encoding, from the copy in `data/`.

Loading all of it takes a third of a second and 50 MB. So at first only what a text needs is looked
up, which gives the same count, and the rest is loaded once that has cost about as much.
"""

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
_MOST_TEXTS = 100
_HALF_CHARACTER = regex.compile(r"\p{Cs}")


class Vocabulary:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._whole: Encoding | None = None
        self._sizes: dict[str, int] = {}  # By the pattern's pieces, which no token crosses.
        self._texts = 0

    def count(self, text: str) -> int:
        with self._lock:
            if not self._whole:
                pieces = _pattern().findall(text)
                if not _HALF_CHARACTER.search(text) and self._look_up(pieces):
                    return sum(map(self._sizes.__getitem__, pieces))
                self._whole, self._sizes = _encoding(PATTERN, ranks()), {}
        return len(self._whole.encode_ordinary(text))

    def _look_up(self, pieces: list[str]) -> bool:
        """Learn the size of each new piece, unless that is too much work."""
        if not (new := {piece for piece in pieces if piece not in self._sizes}):
            return True
        self._texts += 1
        encoded = [piece.encode() for piece in new]
        if self._texts > _MOST_TEXTS or sum(len(each) ** 2 for each in encoded) > _MOST_LOOKUPS:
            return False
        runs = {p[at:end] for p in encoded for end in range(len(p) + 1) for at in range(end)}
        encoding = _encoding("(?s).+", ranks(runs))
        self._sizes |= {piece: len(encoding.encode_ordinary(piece)) for piece in new}
        return True


def ranks(only: Iterable[bytes] | None = None) -> dict[bytes, int]:
    wanted = list(only or ())
    where = "" if only is None else f"WHERE token IN ({','.join('?' * len(wanted))})"
    with closing(sqlite3.connect(f"{_FILE.as_uri()}?immutable=1", uri=True)) as table:
        return dict(table.execute(f"SELECT token, rank FROM ranks {where}", wanted))


@functools.cache
def _pattern() -> regex.Pattern[str]:
    return regex.compile(PATTERN)


def _encoding(pattern: str, merges: dict[bytes, int]) -> "Encoding":
    from tiktoken import Encoding

    encoding = Encoding("o200k_base", pat_str=pattern, mergeable_ranks=merges, special_tokens={})
    merges.clear()  # The encoder has a copy of its own, and the whole of this one is 20 MB.
    return encoding
