"""A scenario: the set-up of a duet. Its fields are the keys of a scenario's TOML file."""

from typing import Annotated, Self

from pydantic import Discriminator, Field, StringConstraints, Tag, model_validator

from duologue.domain.base import Frozen, Name, ReplyLimit, Temperature
from duologue.domain.message import NARRATOR, SpeakerId
from duologue.domain.persona import Persona

MAX_TURNS = 1000

Text = Annotated[str, StringConstraints(max_length=100_000)]
Words = Annotated[Text, StringConstraints(strip_whitespace=True, min_length=1)]

#: A persona from the library, by its id or name, or one written out in full.
Casting = Annotated[
    Annotated[Name, Tag("name")] | Annotated[Persona, Tag("table")],
    Discriminator(lambda value: "name" if isinstance(value, str) else "table"),
]


class Line(Frozen):
    speaker: SpeakerId = NARRATOR
    text: Words


class Curveball(Line):
    """Something that happens, or that a speaker adds, straight after a turn."""

    turn: int = Field(ge=1, le=MAX_TURNS)


class Role(Frozen):
    """One speaker. Nothing here reaches the others, but for the closing line."""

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
    opener: SpeakerId = "a"  # The next speaker takes turn 1. After the narrator, the first does.
    opener_remembers: bool = True  # If False, only the listener is sent the opening line.
    turns: int = Field(default=10, ge=1, le=MAX_TURNS)  # Generated lines, of both sides together.
    summary: bool = False  # Whether side b's model sums up at the end.
    nudge: bool = True  # Whether to step in when the talk is stuck.
    token_budget: int | None = Field(default=None, ge=1)
    cost_budget: float | None = Field(default=None, gt=0, allow_inf_nan=False)  # US dollars.
    a: Role
    b: Role
    curveballs: tuple[Curveball, ...] = Field(default=(), max_length=MAX_TURNS)

    @property
    def roles(self) -> dict[SpeakerId, Role]:
        """The cast by id, in the order of speaking."""
        return {"a": self.a, "b": self.b}

    @model_validator(mode="after")
    def _names_its_speakers(self) -> Self:
        named = {"opener": self.opener}
        named |= {f"curveballs.{n}.speaker": c.speaker for n, c in enumerate(self.curveballs, 1)}
        for key, role in self.roles.items():
            named |= {
                f"{key}.history.{n}.speaker": h.speaker for n, h in enumerate(role.history, 1)
            }
        known = [*self.roles, NARRATOR]
        for place, speaker in named.items():
            if speaker not in known:
                raise ValueError(f"{place} names nobody in the cast; use {', '.join(known)}")
        return self

    def after(self, speaker: SpeakerId) -> SpeakerId:
        """Whose turn follows this speaker's, or the narrator's."""
        order = list(self.roles)
        return order[(order.index(speaker) + 1) % len(order) if speaker in order else 0]

    def recast(self, speaker: SpeakerId, **changes: object) -> Self:
        return self.altered(**{speaker: dict(self.roles[speaker]) | changes})
