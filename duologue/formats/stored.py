"""Reads a stored document. One that came in a backup may be damaged, or from a newer release."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from duologue.errors import NotFoundError, explain
from duologue.store import Document

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")


class UnreadableError(NotFoundError):
    """A document is there, but all that can be done with it is to delete it by this id."""

    def __init__(self, document: Document, cause: str) -> None:
        super().__init__(
            f'"{document.name[:200]}" is damaged, or was saved by a newer release ({cause}). '
            "Upgrade Duologue, or delete it."
        )
        self.id = document.id


def loads(document: Document, shape: type[M]) -> M:
    try:
        return shape.model_validate_json(document.body)
    except ValidationError as error:
        raise UnreadableError(document, explain(error)) from None


def sift(
    documents: Iterable[Document], read: Callable[[Document], T]
) -> tuple[list[T], list[UnreadableError]]:
    """What can be read, and what cannot."""
    found, unreadable = [], []
    for document in documents:
        try:
            found.append(read(document))
        except UnreadableError as error:
            unreadable.append(error)
    return found, unreadable
