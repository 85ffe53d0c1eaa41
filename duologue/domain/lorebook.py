"""A lorebook: background that is sent only when the talk turns to it."""

from typing import Literal

from pydantic import Field, FiniteFloat

from duologue.domain.base import Frozen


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
