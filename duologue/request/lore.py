"""Which entries of a lorebook the latest messages call up."""

import re
import time

import regex

from duologue.domain import patterns
from duologue.domain.lorebook import Lorebook, LoreEntry
from duologue.errors import FormatError
from duologue.request import tokens

_PATTERN_KEY = re.compile(r"/(.+)/([a-z]*)", re.DOTALL)
_FLAGS = {"i": regex.IGNORECASE, "m": regex.MULTILINE, "s": regex.DOTALL}
_PATTERN_SECONDS = 0.2  # For all of a book's patterns together: they come from other people.
_ROUNDS = 4  # How far one entry may call up another.


def select(book: Lorebook, recent: str, most_tokens: int) -> tuple[int, ...]:
    """The places in the book of the entries to send, in the order in which to send them."""
    deadline = time.monotonic() + _PATTERN_SECONDS
    called: dict[int, LoreEntry] = {}
    for _ in range(_ROUNDS if book.recursive else 1):
        scan = _Scan("\n".join([recent, *(entry.content for entry in called.values())]), deadline)
        called |= {at: entry for at, entry in enumerate(book.entries) if scan.calls(entry)}

    left = min(book.token_budget or most_tokens, most_tokens)
    kept = []
    for at, entry in sorted(called.items(), key=lambda item: -item[1].priority):
        if (size := tokens.count_message(entry.content)) <= left:
            left -= size
            kept.append(at)
    return tuple(sorted(kept, key=lambda at: (called[at].order, at)))


class _Scan:
    def __init__(self, text: str, deadline: float) -> None:
        self._text, self._folded, self._deadline = text, text.casefold(), deadline

    def calls(self, entry: LoreEntry) -> bool:
        def any_of(keys: tuple[str, ...]) -> bool:
            return any(self._has(key.strip(), entry.case_sensitive) for key in keys if key.strip())

        return entry.constant or (any_of(entry.keys) and (not entry.also or any_of(entry.also)))

    def _has(self, key: str, exact: bool) -> bool:
        if not (pattern := _PATTERN_KEY.fullmatch(key)):
            return key in self._text if exact else key.casefold() in self._folded
        if (left := self._deadline - time.monotonic()) <= 0:
            return False
        flags = sum(_FLAGS.get(letter, 0) for letter in set(pattern[2]))
        try:
            return bool(patterns.compiled(pattern[1], flags).search(self._text, timeout=left))
        except (FormatError, TimeoutError):
            return False
