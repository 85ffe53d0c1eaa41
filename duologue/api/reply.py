"""What a model said, as the Python API returns it."""

from dataclasses import dataclass
from typing import Self, cast

from duologue.domain.message import Message, Status
from duologue.domain.receipt import Receipt, Usage
from duologue.engine.session import Session
from duologue.errors import DuologueError, Fault, LimitError, ProviderError


@dataclass(frozen=True)
class Reply:
    name: str
    text: str
    reasoning: str
    model: str
    status: Status
    usage: Usage  # Zero for a line that no model wrote.
    cost: float | None  # Estimated US dollars; None if the price is unknown.
    notices: tuple[str, ...]  # Settings that were changed or did not apply.

    def __str__(self) -> str:
        return self.text

    @classmethod
    def of(cls, message: Message) -> Self:
        receipt = message.receipt or Receipt()
        return cls(
            name=message.name,
            text=message.text,
            reasoning=message.reasoning,
            model=receipt.model,
            status=message.status,
            usage=receipt.usage or Usage(input_tokens=0, output_tokens=0),
            cost=receipt.cost,
            notices=tuple(receipt.notices),
        )


def raise_failure(session: Session, message: Message) -> None:
    """The engine leaves a failure on the reply, for a page to show. A program wants it raised."""
    receipt = message.receipt or Receipt()
    error: DuologueError | None = session.saver.error
    if receipt.fault in ("limit", "budget"):
        error = LimitError(receipt.error)
    elif receipt.error:
        error = ProviderError(cast(Fault, receipt.fault), receipt.error)
    if error:
        raise error
