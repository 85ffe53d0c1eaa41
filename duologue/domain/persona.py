"""A persona: who a model is asked to be. Its fields are the keys of a persona's TOML file."""

import hashlib
import json
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    JsonValue,
    SerializationInfo,
    StringConstraints,
    field_serializer,
    field_validator,
    model_validator,
)
from pydantic_core import from_json

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Temperature = Annotated[float, Field(ge=0, le=2)]
ReplyLimit = Annotated[int, Field(ge=1, le=1_000_000)]

Rule = Literal["equals", "contains", "excludes", "matches", "max_words", "json", "judge"]


class Frozen(BaseModel):
    """An immutable value that refuses unknown keys, so that a typing slip is reported."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        validate_by_name=True,
        serialize_by_alias=True,
        defer_build=True,
    )


class Example(Frozen):
    """One exchange that shows the model how to answer."""

    user: str
    assistant: str


class Check(Frozen):
    """A question, and the rules that the answer must meet."""

    ask: str = Field(min_length=1)
    equals: str | None = None
    contains: str | None = None
    excludes: str | None = None
    matches: str | None = None
    max_words: int | None = Field(default=None, ge=1)
    is_json: bool | None = Field(default=None, alias="json")
    judge: str | None = None

    @property
    def rules(self) -> dict[Rule, str | int | bool]:
        """The rules that are set, by their names in a file."""
        return self.model_dump(exclude={"ask"}, exclude_none=True)  # type: ignore[return-value]

    @model_validator(mode="after")
    def _has_a_rule(self) -> Self:
        if not self.rules:
            raise ValueError(
                "a check needs a rule: "
                "equals, contains, excludes, matches, max_words, json or judge"
            )
        return self


class LoreEntry(Frozen):
    """Background that joins the prompt when one of its keys comes up."""

    content: str
    keys: tuple[str, ...] = ()  # A key written /pattern/flags is a regular expression.
    also: tuple[str, ...] = ()  # If there are any, one of these must come up too.
    constant: bool = False
    case_sensitive: bool = False
    position: Literal["before", "after"] = "after"
    order: FiniteFloat = 0
    priority: FiniteFloat = 0


class Lorebook(Frozen):
    entries: tuple[LoreEntry, ...] = ()
    scan_depth: int = Field(default=4, ge=0)
    token_budget: int | None = Field(default=None, ge=1)
    recursive: bool = False


class Persona(Frozen):
    name: Name
    system: str
    nickname: str = ""  # What {{char}} gives, if not the name.
    avatar: str = ""  # An emoji.
    picture: str = ""  # A small image in base64, shown in place of the emoji.
    description: str = ""  # For people; never sent.
    tags: tuple[str, ...] = ()
    greeting: str = ""
    other_greetings: tuple[str, ...] = ()
    starters: tuple[str, ...] = ()
    reminder: str = ""  # Sent after the history in every request.
    model: str | None = None
    temperature: Temperature | None = None
    max_tokens: ReplyLimit | None = None
    examples: tuple[Example, ...] = ()
    lore: Lorebook = Lorebook()
    checks: tuple[Check, ...] = ()
    extra: dict[str, JsonValue] = {}  # What an imported file held besides; never sent.

    @field_serializer("extra")
    def _extra_as_text(self, extra: dict[str, JsonValue], info: SerializationInfo) -> object:
        """TOML has no null, so there `extra` is written as JSON text."""
        return json.dumps(extra, ensure_ascii=False) if info.context == "toml" else extra

    @field_validator("extra", mode="before")
    @classmethod
    def _extra_from_text(cls, extra: object) -> object:
        return from_json(extra, allow_inf_nan=False) if isinstance(extra, str) else extra

    @property
    def called(self) -> str:
        return self.nickname or self.name

    def prompt_only(self) -> "Persona":
        """This persona without the parts that never reach a model."""
        sent = ("name", "nickname", "system", "reminder", "examples", "lore")
        return Persona(**{field: getattr(self, field) for field in sent})

    def fingerprint(self) -> str:
        """A short hash that changes when any field does."""
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:16]
