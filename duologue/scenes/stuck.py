"""Telling when a talk has stopped going anywhere: repeats, farewells or blanks."""

import re
from collections.abc import Sequence
from typing import Literal

Rut = Literal["blanks", "farewells", "repeats"]

#: How many turns in a row it takes. Two farewells are a goodbye; three are a loop.
RUN = 3
#: How many earlier turns a line is compared with.
LOOK_BACK = 4

_REPEAT_SHARE = 0.8
_LONGEST = 4000  # Characters of a line that are looked at, from each end.

# Chinese and Japanese have no spaces, so each of their characters stands as a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+(?:['’][^\W_]+)?")
# What changes from move to move of a game: numbers, squares, pieces and the board's own marks.
_MOVE = re.compile(
    r"""\b(?:[a-z]{0,3}\d\w*|[xo]+|(?<!['’])[b-hj-z]|top|bottom|upper|lower|left|right|middle
    |cent(?:re|er)|corner|one|two|three|four|five|six|seven|eight|nine|ten)\b
    |[|_\u2190-\u2bff\U0001f300-\U0001faff]""",
    re.VERBOSE,
)
_SENTENCE = re.compile(r"[^.!?。！？\n]+[.!?。！？]*")
_GOODBYE = re.compile(
    r"""(?<!for\ )(?<!say\ )(?<!said\ )(?<!means\ )(?<!saying\ )(?<!\ a\ )
    (?:\b(?:good-?\ ?bye|bye|farewell|good\ ?night|take\ care(?!\ of)|so\ long(?=[,.!])
    |(?:see|catch)\ (?:you|ya)(?=[,.!]|$|\ (?:later|soon|around|next|again|tomorrow|then))
    |(?:until|till)\ (?:next\ time|we\ meet|then(?=[,.!]))|talk\ (?:to\ you\ )?(?:soon|later)
    |have\ a\ (?:great|good|nice|wonderful|lovely|fantastic)\ (?:day|night|evening|one|rest)
    |signing\ off|adi[oó]s|adieu|au\ revoir|auf\ wiedersehen|tschüss|ciao|arrivederci|hasta\ luego
    |safe\ travels)\b|再见|再見|さようなら)""",
    re.VERBOSE,
)
_COURTESY = re.compile(
    r"""\b(?:thanks?|you(?:['’]re|\ are)\ (?:\w+\ )?welcome|pleasure|likewise|you\ too|same\ to\ you
    |cheers|good\ game|well\ played|all\ the\ best|best\ (?:wishes|regards|of\ luck)|good\ luck
    |(?:was|been)\ (?:\w+\ )?(?:fun|great|lovely|nice|wonderful)|enjoyed|glad|appreciate
    |look(?:ing)?\ forward|feel\ free|any\ ?time|merci|gracias|danke)\b|谢谢|ありがとう""",
    re.VERBOSE,
)


def diagnose(turns: Sequence[str], voices: int = 2) -> Rut | None:
    """What the latest turns are stuck in, if anything."""
    if len(turns) < RUN:
        return None
    texts = [_plain(text) for text in turns[-RUN - LOOK_BACK :]]
    latest = range(len(texts) - RUN, len(texts))
    blank = [not _WORD.search(texts[at]) and not _MOVE.search(texts[at]) for at in latest]
    if blank[0] and blank[-1]:  # One silent side is enough.
        return "blanks"
    parting = [_is_farewell(texts[at]) for at in latest]
    repeated = [_is_repeat(texts[at], texts[max(at - LOOK_BACK, 0) : at]) for at in latest]
    if all(map(any, zip(blank, parting, repeated, strict=True))):
        return "farewells" if sum(parting) > 1 else "repeats"
    return None


def repetition(turns: Sequence[str]) -> list[float]:
    """For each turn, the share of its three-word runs that the few turns before it had too."""
    runs = [_runs(_plain(text)) for text in turns]
    return [_share(own, runs[max(at - LOOK_BACK, 0) : at]) for at, own in enumerate(runs)]


def _plain(text: str) -> str:
    return (text if len(text) < 2 * _LONGEST else text[:_LONGEST] + text[-_LONGEST:]).casefold()


def _runs(text: str) -> set[tuple[str, ...]]:
    words = _WORD.findall(text)
    return {tuple(words[at : at + 3]) for at in range(max(len(words) - 2, 1))}


def _share(own: set[tuple[str, ...]], earlier: list[set[tuple[str, ...]]]) -> float:
    return len(own & set().union(*earlier)) / len(own)


def _is_repeat(text: str, earlier: list[str]) -> bool:
    """Overlap is not enough: a game's turns are alike, but each brings a new move or word."""
    return (
        _share(_runs(text), [_runs(line) for line in earlier]) >= _REPEAT_SHARE
        and _MOVE.findall(text) in map(_MOVE.findall, earlier)
        and set(_WORD.findall(text)) <= set(_WORD.findall(" ".join(earlier)))
    )


def _is_farewell(text: str) -> bool:
    """A line that ends on a goodbye, or is mostly goodbyes and thanks."""
    sentences = [part.strip() for part in _SENTENCE.findall(text) if _WORD.search(part)]
    if not sentences:
        return False
    polite = [bool(_GOODBYE.search(part) or _COURTESY.search(part)) for part in sentences]
    if any(map(_GOODBYE.search, (sentences[0], *sentences[-2:]))):
        return not sentences[-1].endswith(("?", "？")) or all(polite)
    moves = any(re.search(r"\d|\b[xo]\b|\||[?？]", part) for part in sentences)
    return not moves and sum(polite) > len(polite) / 2
