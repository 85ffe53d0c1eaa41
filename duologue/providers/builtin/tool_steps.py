"""Tool calls for a model that cannot make them itself, as two short, constrained requests.

Given a persona and a list of tools, such a model nearly always just talks. So it is first asked
only which tool the user's message calls for, and then only for that tool's arguments. Each request
has worked examples, and a grammar that admits nothing but a valid answer. The reply itself is
written afterwards, with the tool's result quoted in the user's turn. A turn makes at most one call.

"What was sent" builds these requests again for stored replies, so their wording must not change.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from duologue.domain.parts import File
from duologue.domain.tool import Tool
from duologue.providers import turns
from duologue.providers.base import WireMessage

_MAX_DESCRIPTION, _MAX_QUOTED = 200, 1500  # In characters.
_RECENT_TURNS = 5
_MAX_EXAMPLES = 3  # For each tool.
_EXAMPLE_FORM = "Form: Send flowers.\n- recipient: Their name\n- bunches: How many\n- town"
_FORM_EXAMPLES = (
    (
        "Could you get three bunches of tulips to Leeds? They are for Okafor.",
        '{"recipient": "Okafor", "bunches": 3, "town": "Leeds"}',
    ),
    ("Can I send some flowers to York?", '{"recipient": null, "bunches": null, "town": "York"}'),
)
_NUMBER_WORDS = {
    word: str(number)
    for number, word in enumerate(
        re.findall(
            r"\w+",
            "one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
            "fifteen sixteen seventeen eighteen nineteen twenty",
        ),
        start=1,
    )
}


def is_due(messages: Sequence[WireMessage]) -> bool:
    """Whether the user spoke last, so that no tool has been called in this turn."""
    return messages[-1]["role"] == "user"


def choices(tools: Sequence[Tool]) -> list[str]:
    """Each tool's name, and last the word for calling none of them."""
    names, none = [tool.name for tool in tools], "answer"
    while none in names:
        none += "_"
    return [*names, none]


def choice_request(tools: Sequence[Tool], messages: Sequence[WireMessage]) -> list[WireMessage]:
    """Asks which tool to call, after examples of choosing each one, and of choosing none."""
    none = choices(tools)[-1]
    listed = [f"{tool.name}: {_purpose(tool)}" for tool in tools]
    task = ["Name the action that the user's message asks for.", *listed]
    examples = [
        ("Hello! What do you have, and what does it cost?", none),
        *((said, tool.name) for tool in tools for said in _examples(tool)),
        ("Thank you.", none),
        ("Where are you? Is it easy to park?", none),
    ]
    task.append(f"{none}: Any other question or remark.")
    return _few_shot("\n".join(task), examples, _open_request(messages))


def arguments_request(tool: Tool, messages: Sequence[WireMessage]) -> list[WireMessage]:
    """Asks for a tool's arguments, as a form to fill in from what the user has said."""
    task = (
        "Fill in the form as JSON. Copy each value from what the user said. "
        "Write null for a value that they did not give."
    )
    fields = (
        f"- {name}: {_description(schema)}".removesuffix(": ")
        for name, schema in _properties(tool).items()
    )
    form = "\n".join([f"Form: {_purpose(tool)}", *fields, "", _known(messages)])
    examples = [(f"{_EXAMPLE_FORM}\n\nUser: {said}", made) for said, made in _FORM_EXAMPLES]
    return _few_shot(task, examples, form)


def arguments_schema(tool: Tool) -> dict[str, Any]:
    """The tool's schema, with every argument to be written, and null allowed for each."""
    fields = {name: {"anyOf": [s, {"type": "null"}]} for name, s in _properties(tool).items()}
    form = {"properties": fields, "required": [*fields], "additionalProperties": False}
    return {**tool.parameters, "type": "object", **form}


def checked_arguments(
    tool: Tool, written: str, messages: Sequence[WireMessage]
) -> tuple[dict[str, Any], list[str]]:
    """The arguments that the conversation supports, and the names of required ones it does not.

    A small model makes up a value that it was not given, such as a name for a booking. So text or
    a number is kept only if one of its words was said by the user or returned by a tool.
    """
    try:
        values = json.loads(written)
    except ValueError:  # It reached the reply limit.
        values = {}
    unused = Counter(_words(re.sub(r"^(User|Result): ", "", _known(messages), flags=re.M)))
    kept = {}
    # Numbers take their words first, so that the "four" of "a table for four" is not a name too.
    for name in sorted(_properties(tool), key=lambda name: isinstance(values.get(name), str)):
        if (value := values.get(name)) is None:
            continue
        from_a_list = '"enum"' in json.dumps(_properties(tool)[name])
        if from_a_list or isinstance(value, bool | list | dict) or _use_words(value, unused):
            kept[name] = value
    kept = {name: kept[name] for name in _properties(tool) if name in kept}
    required = tool.parameters.get("required")
    names = map(str, required) if isinstance(required, list) else ()
    return kept, [name for name in names if name not in kept]


def reply_request(messages: Sequence[WireMessage], lacking: Sequence[str]) -> list[WireMessage]:
    """The conversation with each call's result as a note at the end of the user's turn.

    `lacking` names the arguments that the reply must ask the user for.
    """
    plain: list[WireMessage] = []
    for turn in messages:
        if calls := turns.calls(turn):
            for call, result in calls:
                outcome = "that it failed, and why" if result.failed else "its result"
                _note(plain, f"You used {call.tool}. Tell the user {outcome}: {result.result}")
        elif plain and turn["role"] == plain[-1]["role"] == "user":
            before = plain.pop()
            files = (p for m in (before, turn) for p in m.get("parts", ()) if isinstance(p, File))
            text = f"{before['content']}\n\n{turn['content']}"
            plain.append({"role": "user", "content": text, "parts": tuple(files)})
        else:
            plain.append(turn)
    if lacking:
        _note(plain, f"Ask the user politely for these details: {', '.join(lacking)}.")
    return plain


def _note(messages: list[WireMessage], text: str) -> None:
    """The note goes after the user's words, as a small model answers whatever it read last."""
    if messages and messages[-1]["role"] == "user":
        messages[-1] = {**messages[-1], "content": f"{messages[-1]['content']}\n\n[{text}]"}
    else:
        messages.append({"role": "user", "content": f"[{text}]"})


def _few_shot(task: str, examples: Iterable[tuple[str, str]], question: str) -> list[WireMessage]:
    messages: list[WireMessage] = [{"role": "system", "content": task}]
    for asked, answered in examples:
        messages += [{"role": "user", "content": asked}, {"role": "assistant", "content": answered}]
    return [*messages, {"role": "user", "content": question}]


def _open_request(messages: Sequence[WireMessage]) -> str:
    """The user's last message, after those that it continues.

    "For Anna." means nothing alone. So if it answers a question, and no tool has been called
    since, the message that led to that question is included.
    """
    *earlier, last = _recent(messages)
    said = [_own_words(last)]
    while len(earlier) >= 2 and "?" not in said[0] and "?" in earlier[-1]["content"]:
        *earlier, asked, _ = earlier
        if asked["role"] != "user":
            break
        said.insert(0, _own_words(asked))
    return " ".join(filter(None, said))[-_MAX_QUOTED:]


def _known(messages: Sequence[WireMessage]) -> str:
    """What the user and the tools have said lately. The model's own words may be made up."""
    lines = []
    for turn in _recent(messages):
        if turn["role"] == "user" and (words := _own_words(turn)):
            lines.append(f"User: {words}")
        lines += [f"Result: {result.result[:_MAX_DESCRIPTION]}" for _, result in turns.calls(turn)]
    return "\n".join(lines)[-_MAX_QUOTED:]


def _recent(messages: Sequence[WireMessage]) -> Sequence[WireMessage]:
    """The last few turns, back to one with none of the user's words, as comes before a greeting.

    That keeps a persona's examples from being taken for things that the user has said.
    """
    recent = messages[-_RECENT_TURNS:]
    notes = [n for n, it in enumerate(recent[:-1]) if it["role"] == "user" and not _own_words(it)]
    return recent[max(notes, default=-1) + 1 :]


def _own_words(turn: WireMessage) -> str:
    """A user's turn without the app's notes, such as passages and a reminder, in brackets."""
    return re.sub(r"(?:^|\n\n)\[.*?\](?=\n\n|$)", "", turn["content"], flags=re.S).strip()


def _use_words(value: str | float, unused: Counter[str]) -> bool:
    """Take a value's words from those that were said. Returns whether any was there to take."""
    words = _words(str(value))
    if isinstance(value, str) and (hour := re.match(r"(1[3-9]|2[0-3]):", value)):
        words.append(str(int(hour[1]) - 12))  # 19:00 may have been said as 7pm.
    taken = Counter(words) & unused
    unused -= taken
    return bool(taken)


def _words(text: str) -> list[str]:
    """Words in lower case, and numbers in digits. The 00 of 20:00 is left out."""
    words = re.findall(r"\d+|[^\W\d]+", text.casefold())
    return [_NUMBER_WORDS.get(word, word.lstrip("0") or "0") for word in words if word != "00"]


def _purpose(tool: Tool) -> str:
    first_line = tool.description.strip().partition("\n")[0]
    return first_line[:_MAX_DESCRIPTION] or tool.name.replace("_", " ")


def _examples(tool: Tool) -> list[str]:
    """The sentences that a tool's description quotes, or else its first line."""
    quoted = re.findall(r'["“]([^"“”]*)["”]', tool.description)
    sentences = [text[:_MAX_DESCRIPTION] for text in quoted if text.endswith((".", "?", "!"))]
    return sentences[:_MAX_EXAMPLES] or [_purpose(tool)]


def _description(schema: object) -> str:
    return str(schema.get("description", ""))[:_MAX_DESCRIPTION] if isinstance(schema, dict) else ""


def _properties(tool: Tool) -> dict[str, Any]:
    properties = tool.parameters.get("properties")
    return properties if isinstance(properties, dict) else {}
