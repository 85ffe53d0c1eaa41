"""How a model picks its tokens, besides the temperature: a persona's [sampling] table."""

from typing import Literal

from pydantic import Field

from duologue.domain.base import Frozen


class Sampling(Frozen):
    """A setting that is None is left to the model."""

    top_p: float | None = Field(default=None, gt=0, le=1)
    top_k: int | None = Field(default=None, ge=1)
    min_p: float | None = Field(default=None, ge=0, le=1)
    presence_penalty: float | None = Field(default=None, ge=-2, le=2)
    frequency_penalty: float | None = Field(default=None, ge=-2, le=2)
    repeat_penalty: float | None = Field(default=None, gt=0, le=10)
    stop: tuple[str, ...] = Field(default=(), max_length=16)
    seed: int | None = Field(default=None, ge=0, lt=2**31)
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh"] | None = None
