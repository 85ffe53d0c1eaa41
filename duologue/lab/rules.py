"""The rules that need no model, and what each makes of a reply."""

import unicodedata
from collections.abc import Iterable
from typing import Literal

import regex
from pydantic_core import from_json

from duologue.domain import patterns
from duologue.domain.base import Frozen
from duologue.domain.check import Check, Rule
from duologue.errors import FormatError

Outcome = Literal["pass", "fail", "no result"]

MATCH_SECONDS = 1.0

CUT = "The reply hit its limit before this could be decided."

_QUOTES = str.maketrans("‘’“”", "''\"\"")
_FENCED = regex.compile(r"```[ \t]*(?:json)?\s(.*)```", regex.DOTALL | regex.IGNORECASE)
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")
_LOOKS_AHEAD = regex.compile(r"\$|\\[Zz]|\(\?[=!>(]")


class Finding(Frozen):
    """What one rule made of one reply."""

    rule: Rule
    outcome: Outcome
    note: str = ""


def overall(outcomes: Iterable[Outcome]) -> Outcome:
    """One failure fails the whole, and a pass needs every part to pass."""
    seen = set(outcomes)
    return "fail" if "fail" in seen else "pass" if seen == {"pass"} else "no result"


def describe(rule: Rule, value: object) -> str:
    return {
        "equals": f"is exactly “{value}”",
        "contains": f"contains “{value}”",
        "excludes": f"never says “{value}”",
        "matches": f"matches {value}",
        "max_words": f"has at most {value} word{'s' * (value != 1)}",
        "json": "is JSON" if value else "is not JSON",
        "judge": f"model-judged: {value}",
    }[rule]


def summary(check: Check) -> str:
    return " · ".join(describe(rule, value) for rule, value in check.rules.items())


def validate(check: Check) -> None:
    """Refuse a check that could not be run, or that no reply could fail."""
    if not check.ask.strip():
        raise FormatError("A check's question is blank. Write what the persona should be asked.")
    for rule, value in check.rules.items():
        if not str(value).strip():
            raise FormatError(f"The {rule} rule of “{check.ask[:60]}” is blank. Fill it in.")
    if check.matches:
        patterns.compiled(check.matches)


def apply(check: Check, reply: str, *, cut: bool = False) -> list[Finding]:
    """Try every rule but the judge. Of a `cut` reply, say only what no ending could change."""
    findings = []
    for rule, value in check.rules.items():
        if rule == "judge":
            continue
        try:
            passed, settled, note = _test(rule, value, reply)
        except TimeoutError:
            note = f"The pattern took over {MATCH_SECONDS:g} s on this reply. Simplify it."
            findings.append(Finding(rule=rule, outcome="no result", note=note))
            continue
        if cut and not settled:
            findings.append(Finding(rule=rule, outcome="no result", note=CUT))
        else:
            findings.append(Finding(rule=rule, outcome="pass" if passed else "fail", note=note))
    return findings


def count_words(text: str) -> int:
    """Chinese and Japanese have no spaces, so there each character counts."""
    pieces = _UNSPACED.sub(" x ", text).replace("—", " ").split()
    return sum(any(map(str.isalnum, piece)) for piece in pieces)


def _test(rule: Rule, value: object, reply: str) -> tuple[bool, bool, str]:
    """Whether the reply passes, whether that would stand if it went on, and a note."""
    if rule == "equals":
        wanted, given = _tidy(str(value)), _tidy(reply)
        return given == wanted, not wanted.startswith(given), ""
    if rule in ("contains", "excludes"):
        found = _tidy(str(value)).casefold() in _tidy(reply).casefold()
        return found == (rule == "contains"), found, ""
    if rule == "matches":
        text = reply.strip()
        match = patterns.compiled(str(value)).search(text, timeout=MATCH_SECONDS, concurrent=True)
        early = match is not None and match.end() < len(text)
        return match is not None, early and not _LOOKS_AHEAD.search(str(value)), ""
    if rule == "max_words":
        words = count_words(reply)
        over = words > int(str(value))
        return not over, over, f"It has {words:,}."
    return _is_json(reply) == value, False, ""


def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).translate(_QUOTES).split())


def _is_json(reply: str) -> bool:
    fenced = _FENCED.fullmatch(reply.strip())
    try:
        from_json(fenced[1] if fenced else reply, allow_inf_nan=False)
    except ValueError:
        return False
    return True
