"""An Ollama Modelfile."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import JsonValue

from duologue.errors import FormatError
from duologue.formats.found import Item
from duologue.formats.personas import settings
from duologue.formats.personas.examples import persona_from

TITLE = "Ollama Modelfile"

_USED = ("from", "system", "parameter", "message")
_SKIPPED = ("template", "adapter", "license", "draft", "renderer", "parser", "requires")

_GAP = re.compile(r"(?:\s++|#.*+)*+")
_HEAD = re.compile(r"(?i)(parameter|message)[^\S\n]+(\S+)[^\S\n]*|(\S+)[^\S\n]*")
# Prose may start with "From" or "System" too, but has no line like these.
_SIGN = re.compile(
    r"(?im)^[^\S\n]*+(from\s++\S++[^\S\n]*+(#.*)?$|system\s++\"|parameter\s++\w++\s++\S++\s*$"
    r"|(?-i:MESSAGE|message)\s++(system|user|assistant)\s)"
)
# A lone SYSTEM line, unless it is a heading such as "SYSTEM PROMPT".
_ONLY_SYSTEM = re.compile(rf"{_GAP.pattern}SYSTEM[ \t]++(?![A-Z]{{2}}|\w*+:).++{_GAP.pattern}")
_PATH = re.compile(r"[./~\\]|[A-Za-z]:[\\/]|.*\.(gguf|bin|safetensors)$")
# `ollama show --modelfile` gives the path of the weights, and the model's name in a comment.
_SHOWN_MODEL = re.compile(r"(?m)^# FROM (\S++)[^\S\n]*+$")


def matches(text: str) -> bool:
    head = _HEAD.match(text, _after_gap(text, 0))
    word = (head[1] or head[3]).lower() if head else ""
    return word in _USED + _SKIPPED and bool(_SIGN.search(text) or _ONLY_SYSTEM.fullmatch(text))


def read(text: str, name: str) -> Item:
    model = system = ""
    turns = []
    parameters: dict[str, Any] = {}
    unused: dict[str, list[JsonValue]] = {}
    for line, word, key, value in _instructions(text):
        if word == "from":
            model = value.partition(" #")[0].strip()
        elif word == "system":
            system = value
        elif word == "message" and key in ("system", "user", "assistant"):
            turns.append((key, value))
        elif word == "message":
            raise FormatError(f"Line {line}: a MESSAGE's role is system, user or assistant.")
        elif word == "parameter" and key == "stop":
            parameters.setdefault(key, []).append(value)
        elif word == "parameter" and settings.field_for(key):
            parameters[key] = value
        else:
            unused.setdefault(key or word.upper(), []).append(value)

    if _PATH.match(model) and (shown := _SHOWN_MODEL.search(text)):
        model = shown[1]
    name = re.sub(r"(?i)[-_. ]*modelfile[-_. ]*", "", name) or model[:200] or "Modelfile"
    persona, warnings = settings.applied(
        persona_from(name, [("system", system), *turns]), parameters
    )
    fields: dict[str, object] = {"extra": {"modelfile": unused}} if unused else {}
    if unused:
        warnings.append(f"Kept but not applied: {', '.join(unused)}.")
    if not model:
        warnings.append("FROM is missing, so the persona has no model of its own.")
    elif _PATH.match(model):
        warnings.append("FROM names a file, which was not opened. Choose a model for the persona.")
    else:
        fields["model"] = f"ollama:{model}"
    return Item(persona.model_copy(update=fields), warnings)


def _after_gap(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _instructions(text: str) -> Iterator[tuple[int, str, str, str]]:
    """Each instruction's line, word, key (a parameter's name or a message's role) and value."""
    at, line, counted = 0, 1, 0
    while head := _HEAD.match(text, _after_gap(text, at)):
        line += text.count("\n", counted, head.start())
        counted = head.start()
        word, key = (head[1] or head[3]).lower(), (head[2] or "").lower()
        if word not in _USED + _SKIPPED:
            raise FormatError(
                f'Line {line}: "{head[0].strip()[:30]}" is not a Modelfile instruction. '
                'Put a value of several lines between """ marks.'
            )
        mark = next((m for m in ('"""', '"') if text.startswith(m, head.end())), "")
        start = head.end() + len(mark)
        close = re.compile(rf"{mark}[^\S\n]*+$" if mark else "$", re.M).search(text, start)
        if not close:
            raise FormatError(f"Line {line}: the {mark} that opens this value is never closed.")
        yield line, word, key, text[start : close.start()].strip()
        at = close.end()
