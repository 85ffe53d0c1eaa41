"""Which entries of a lorebook the latest messages call up."""

import random
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice

import regex

from duologue.domain import patterns
from duologue.domain.lorebook import Dropped, Lorebook, LoreEntry
from duologue.errors import FormatError
from duologue.request import tokens
from duologue.request.build import View

_PATTERN_KEY = re.compile(r"/(.+)/([dgimsuvy]*)", re.DOTALL)
_FLAGS = {"i": regex.IGNORECASE, "m": regex.MULTILINE, "s": regex.DOTALL}
# Patterns come from other people's files. An ordinary one takes microseconds.
_PATTERN_SECONDS = 0.1
_BOOK_SECONDS = 2.0
_ROUNDS = 4  # How far one entry may call up another.

# Two letters of one word. These scripts put no space between words, or before a word's particle.
_INSIDE_WORD = regex.compile(
    r"(?V1)[\p{L}\p{N}\p{M}--[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}"
    r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]]{2}"
)


@dataclass(frozen=True)
class Selection:
    """Places in the book."""

    sent: tuple[int, ...] = ()  # In the order in which to send them.
    dropped: dict[int, Dropped] = field(default_factory=dict)


def select(view: View, most_tokens: int) -> Selection:
    """What a speaker's book adds to its next request, going by what that speaker has heard."""
    book = view.persona.lore
    if not book.entries:
        return Selection()
    called, slow = _called(book, _due(view), view)
    dropped: dict[int, Dropped] = dict.fromkeys(sorted(slow - called.keys()), "too slow")
    left = min(book.token_budget or most_tokens, most_tokens)
    kept = []
    for at in sorted(called, key=lambda at: _rank(book.entries[at]), reverse=True):
        if (size := tokens.count_message(called[at])) <= left:
            left -= size
            kept.append(at)
        else:
            dropped[at] = "no room"
    return Selection(tuple(sorted(kept, key=lambda at: (book.entries[at].order, at))), dropped)


def _rank(entry: LoreEntry) -> tuple[bool, float, float]:
    return entry.constant, entry.priority, entry.order


def _due(view: View) -> dict[int, LoreEntry]:
    """The entries that their timing and their luck allow on this turn."""
    entries = view.persona.lore.entries
    timed = any(entry.after or entry.every > 1 or entry.probability < 1 for entry in entries)
    replies = sum(piece.role == "assistant" for _, piece in view.heard()) if timed else 0
    chance = random.Random(f"{view.seed}/{replies}")
    return {
        at: entry
        for at, entry in enumerate(entries)
        if chance.random() < entry.probability
        and replies >= entry.after
        and replies % entry.every == 0
    }


def _called(
    book: Lorebook, due: dict[int, LoreEntry], view: View
) -> tuple[dict[int, str], set[int]]:
    """The text of each entry that is called up, and the entries whose patterns ran out of time."""
    depths = {
        at: book.scan_depth if e.scan_depth is None else e.scan_depth for at, e in due.items()
    }
    heard = islice(view.heard(), max(depths.values(), default=0))
    recent = [message.text for message, _ in heard]
    matcher = _Matcher(view.expand)
    called: dict[int, str] = {}
    slow = set()
    for _ in range(_ROUNDS if book.recursive else 1):
        waiting = [at for at in due if at not in called]
        texts = {n: _Text([*recent[:n], *called.values()]) for n in set(depths.values())}
        for at in waiting:
            try:
                if matcher.calls(due[at], texts[depths[at]]):
                    called[at] = view.expand(due[at].content)
            except TimeoutError:
                slow.add(at)
        if called.keys().isdisjoint(waiting):
            break
    return called, slow


class _Text:
    def __init__(self, parts: Iterable[str]) -> None:
        self.exact = "\n".join(parts)
        self.folded = self.exact.casefold()


class _Matcher:
    def __init__(self, expand: Callable[[str], str]) -> None:
        self._expand = expand
        self._seconds_left = _BOOK_SECONDS

    def calls(self, entry: LoreEntry, text: _Text) -> bool:
        def found(keys: tuple[str, ...]) -> Iterable[bool]:
            return (self._has(self._expand(key).strip(), entry, text) for key in keys)

        if not (entry.constant or any(found(entry.keys))) or any(found(entry.unless)):
            return False
        if entry.constant or not entry.also:
            return True
        also = list(found(entry.also))
        met = {"any": any(also), "all": all(also), "none": not any(also), "not all": not all(also)}
        return met[entry.also_needs]

    def _has(self, key: str, entry: LoreEntry, text: _Text) -> bool:
        if pattern := _PATTERN_KEY.fullmatch(key):
            return self._search(pattern[1], pattern[2], text.exact)
        key, within = (key, text.exact) if entry.case_sensitive else (key.casefold(), text.folded)
        at = within.find(key) if key else -1
        while at >= 0 and entry.whole_words and _splits_a_word(within, at, at + len(key)):
            at = within.find(key, at + 1)
        return at >= 0

    def _search(self, source: str, flags: str, text: str) -> bool:
        try:
            pattern = patterns.compiled(source, sum(_FLAGS.get(flag, 0) for flag in set(flags)))
        except FormatError:
            return False
        if self._seconds_left <= 0:
            raise TimeoutError
        started = time.thread_time()
        try:
            return bool(pattern.search(text, timeout=_PATTERN_SECONDS))
        finally:
            self._seconds_left -= time.thread_time() - started


def _splits_a_word(text: str, *places: int) -> bool:
    return any(at > 0 and _INSIDE_WORD.match(text, at - 1) for at in places)
