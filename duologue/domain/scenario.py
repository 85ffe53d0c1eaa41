"""A scenario: the set-up of a duet. Its fields are the keys of a scenario's TOML file."""

from typing import Annotated, Literal, Self

from pydantic import Discriminator, Field, StringConstraints, Tag, ValidationError

from duologue.domain.message import Side
from duologue.domain.persona import Frozen, Name, Persona, ReplyLimit, Temperature
from duologue.errors import FormatError, explain

MAX_TURNS = 1000
SIDES: tuple[Side, Side] = ("a", "b")

Who = Literal["a", "b", "narrator"]
Text = Annotated[str, StringConstraints(max_length=100_000)]
Words = Annotated[Text, StringConstraints(strip_whitespace=True, min_length=1)]

#: A persona from the library, by its id or name, or one written out in full.
Casting = Annotated[
    Annotated[Name, Tag("name")] | Annotated[Persona, Tag("table")],
    Discriminator(lambda value: "name" if isinstance(value, str) else "table"),
]


class Line(Frozen):
    speaker: Who = "narrator"
    text: Words


class Curveball(Line):
    """Something that happens, or that a speaker adds, straight after a turn."""

    turn: int = Field(ge=1, le=MAX_TURNS)


class Role(Frozen):
    """One side. Nothing here reaches the other, but for the closing line."""

    persona: Casting
    model: str | None = None  # This and the next two default to the persona's own.
    temperature: Temperature | None = None
    max_tokens: ReplyLimit | None = None
    window: int | None = Field(default=None, ge=128, le=10_000_000)
    secret: Text = ""  # A private goal, or something to hide.
    closing: Text = ""  # Said to the other side just before its last turn.
    history: tuple[Line, ...] = Field(default=(), max_length=MAX_TURNS)


class Scenario(Frozen):
    title: Name
    description: Text = ""  # For people; never sent.
    premise: Text = ""  # Told to both sides.
    opening: Text = ""
    opener: Who = "a"  # The other side takes the first turn. After the narrator, side a does.
    opener_remembers: bool = True  # If False, only the listener is sent the opening line.
    turns: int = Field(default=10, ge=1, le=MAX_TURNS)  # Generated lines, of both sides together.
    summary: bool = False  # Whether side b's model sums up at the end.
    nudge: bool = True  # Whether to step in when the talk is stuck.
    token_budget: int | None = Field(default=None, ge=1)
    cost_budget: float | None = Field(default=None, gt=0, allow_inf_nan=False)  # US dollars.
    a: Role
    b: Role
    curveballs: tuple[Curveball, ...] = Field(default=(), max_length=MAX_TURNS)

    def role(self, side: Side) -> Role:
        return self.a if side == "a" else self.b

    def changed(self, **changes: object) -> Self:
        try:
            return self.model_validate(dict(self) | changes)
        except ValidationError as error:
            raise FormatError(f"That setting cannot be used: {explain(error)}.") from None

    def recast(self, side: Side, **changes: object) -> Self:
        return self.changed(**{side: dict(self.role(side)) | changes})


def other(side: Side) -> Side:
    return "b" if side == "a" else "a"
