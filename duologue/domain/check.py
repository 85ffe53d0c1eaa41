"""A check: what a persona is asked, and what its answer must be like."""

from typing import Literal, Self

from pydantic import Field, model_validator

from duologue.domain.base import Frozen

Rule = Literal["equals", "contains", "excludes", "matches", "max_words", "json", "judge"]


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
