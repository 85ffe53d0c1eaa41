"""Failures that a person can act on. Each message is plain text: the cause, then the next step."""

from typing import Literal

from pydantic import ValidationError

Fault = Literal[
    "setup",  # No such connection, no key, a missing extra, a model not yet downloaded.
    "unreachable",
    "key",
    "credit",
    "rate_limit",
    "unknown_model",
    "overflow",
    "refused",  # The service rejected the request, or filtered the reply.
    "cut",  # The stream ended without its end marker.
    "empty",
    "server",
]

_BOUNDS = {
    "greater_than_equal": "It must be at least {ge:,}",
    "less_than_equal": "It must be at most {le:,}",
}


class DuologueError(Exception):
    """The base of every error that Duologue raises on purpose."""


class ProviderError(DuologueError):
    """A model could not be reached, or did not give a whole reply."""

    def __init__(self, fault: Fault, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.fault = fault
        self.retry_after = retry_after  # Seconds, if the service said how long to wait.


class StoreError(DuologueError):
    """The database could not be read or written."""


class NotFoundError(DuologueError):
    """There is no such thing, or it belongs to someone else."""


class FormatError(DuologueError):
    """A file or value is not what it should be."""


class LimitError(DuologueError):
    """A stated limit, or a rule of the host, forbids this."""


class BudgetError(LimitError):
    """A call was not made, as it could have gone over a budget."""

    fault = "budget"


def explain(error: ValidationError) -> str:
    """Name the first few fields that failed validation, without echoing their values."""
    problems = []
    for problem in error.errors()[:3]:
        place = ".".join(str(p + 1 if isinstance(p, int) else p) for p in problem["loc"])
        cause = problem["msg"].removeprefix("Value error, ")
        cause = _BOUNDS.get(problem["type"], "").format(**problem.get("ctx", {})) or cause
        problems.append(f"{place}: {cause}" if place else cause)
    return "; ".join(problems)
