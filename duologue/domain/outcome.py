"""An outcome: one thing to find out about each run of a scenario."""

import math
import re
from typing import Annotated, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator
from pydantic_core import from_json

from duologue.domain import patterns
from duologue.domain.base import Frozen, Name
from duologue.domain.message import Message, SpeakerId
from duologue.domain.parts import ToolCall
from duologue.errors import FormatError

#: Every run has these, so a scenario cannot use the names.
BUILT_IN = ("turns", "tokens", "cost", "repetition")

#: What a run's outcome comes to. None is no answer.
Value = bool | int | float | str | None

MATCH_SECONDS = 1.0

_NUMBER = re.compile(r"(?:(?<!\w)-)?(?:(\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?)|\d*[.,]?\d+)")

#: The kind of answer, or the choices that there are.
AnswerType = Annotated[
    Annotated[Literal["yes_no", "number", "text"], Tag("kind")]
    | Annotated[tuple[Name, ...], Field(min_length=2, max_length=50), Tag("choices")],
    Discriminator(lambda value: "kind" if isinstance(value, str) else "choices"),
]


class Outcome(Frozen):
    """It is found by exactly one of `matches`, `calls` and `ask`."""

    name: Name
    type: AnswerType = "yes_no"
    matches: str | None = Field(default=None, min_length=1)  # The last match's group is the value.
    calls: Name | None = None  # A tool.
    argument: Name | None = None  # The last call's argument that holds the value.
    ask: str | None = Field(default=None, min_length=1, max_length=10_000)  # Put to a model.
    speaker: SpeakerId | None = None  # Look for the pattern or the call in these lines alone.
    stop: bool = False  # The run ends once this is true, or has a value.

    def found_in(self, line: Message) -> Value:
        """What the pattern or the call gives in one line, or None if it is not there.

        Raises TimeoutError if the pattern takes too long.
        """
        if self.speaker not in (None, line.speaker):
            return None
        found: list[object] = []
        if self.matches:
            matches = patterns.compiled(self.matches).finditer(line.text, timeout=MATCH_SECONDS)
            found = [next(filter(None, match.groups()), match[0]) for match in matches]
        elif self.calls:
            calls = (p for p in line.parts if isinstance(p, ToolCall) and p.tool == self.calls)
            found = [arguments_of(call).get(self.argument or "") for call in calls]
        if self.type == "yes_no":
            return bool(found) or None
        values = (value_of(self.type, each) for each in reversed(found))
        return next((value for value in values if value is not None), None)

    def matched_by(self, line: Message) -> bool:
        try:
            return self.found_in(line) is not None
        except TimeoutError:
            return False

    @model_validator(mode="after")
    def _can_be_found(self) -> Self:
        if sum(way is not None for way in (self.matches, self.calls, self.ask)) != 1:
            raise ValueError(f"the outcome {self.name} needs exactly one of matches, calls and ask")
        if self.name in BUILT_IN:
            raise ValueError(f"every run has an outcome called {self.name}; use another name")
        if self.argument and not self.calls:
            raise ValueError(f"the outcome {self.name} has an argument, so it needs calls")
        if self.calls and self.type != "yes_no" and not self.argument:
            raise ValueError(f"the outcome {self.name} needs the argument that holds its value")
        if self.matches:
            try:
                patterns.compiled(self.matches)
            except FormatError as error:
                raise ValueError(str(error).rstrip(".")) from None
        return self


def arguments_of(call: ToolCall) -> dict[str, object]:
    """A call's arguments, or none if the model did not write a JSON object."""
    try:
        arguments = from_json(call.arguments)
    except ValueError:
        return {}
    return arguments if isinstance(arguments, dict) else {}


def value_of(kind: AnswerType, given: object) -> Value:
    """Some words or a JSON value as an answer of this kind, or None if it is not one."""
    text = "" if given is None else str(given).strip()
    if kind == "text":
        return text or None
    if kind == "number":
        return _number(text)
    choices: dict[str, Value] = {"yes": True, "true": True, "no": False, "false": False}
    if kind != "yes_no":
        choices = {choice.casefold(): choice for choice in kind}
    return choices.get(text.casefold(), choices.get(text.strip(" .!*\"'").casefold()))


def _number(text: str) -> int | float | None:
    """A comma before three digits groups thousands. Any other is a decimal point."""
    if not (match := _NUMBER.search(text)):
        return None
    number = float(match[0].replace(",", "" if match[1] else "."))
    if not math.isfinite(number):
        return None
    return int(number) if number.is_integer() else number
