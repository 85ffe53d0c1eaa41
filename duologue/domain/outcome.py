"""An outcome: one thing to find out about each run of a scenario."""

from typing import Annotated, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from duologue.domain import patterns
from duologue.domain.base import Frozen, Name
from duologue.domain.message import SpeakerId
from duologue.errors import FormatError

#: Every run has these, so a scenario cannot use the names.
BUILT_IN = ("turns", "tokens", "cost", "repetition")

#: What a run's outcome comes to. None is no answer.
Value = bool | float | str | None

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
