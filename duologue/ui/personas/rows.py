"""A list in a draft, such as its examples, as a column of cards that can be added and removed."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import streamlit as st

from duologue.domain.persona import Persona
from duologue.ui.widgets import forms, problems, undo
from duologue.ui.widgets.drafts import Draft
from duologue.ui.widgets.fields import Field

T = TypeVar("T")

_PAGE = 10


@dataclass(frozen=True)
class Rows(Generic[T]):
    draft: Draft[Persona]
    noun: str
    read: Callable[[Persona], tuple[T, ...]]
    as_fields: Callable[[tuple[T, ...]], dict[str, Any]]  # The persona's fields that hold a list.

    @property
    def items(self) -> tuple[T, ...]:
        return self.read(self.draft.value)

    def cards(self) -> Iterator[tuple[int, T]]:
        """Each item on the page with its index. What the loop draws goes in the item's card."""
        pages = math.ceil(len(self.items) / _PAGE)
        page = st.pagination(pages, key=self._page_key) if pages > 1 else 1
        for at, item in [*enumerate(self.items)][(page - 1) * _PAGE : page * _PAGE]:
            with st.container(border=True, horizontal=True, wrap=False, gap="xsmall"):
                body = st.container(gap="xsmall")
                st.button(
                    f"Remove {self.noun} {at + 1}",
                    forms.once(f"icon-{self.key(at, 'remove')}"),
                    icon=":material/delete:",
                    type="tertiary",
                    on_click=problems.reported(partial(self._remove, at)),
                )
            with body:
                yield at, item

    def add_button(self, label: str, blank: T) -> None:
        st.button(
            label,
            forms.once(f"add-{self.noun}"),
            icon=":material/add:",
            on_click=problems.reported(lambda: self._insert(len(self.items), blank)),
        )

    def key(self, at: int, field: str) -> str:
        return self.draft.key(f"{self.noun}-{at}-{field}")

    def put(self, at: int, item: T) -> None:
        self.draft.change(**self.as_fields((*self.items[:at], item, *self.items[at + 1 :])))

    def field(self, at: int, name: str) -> Field:
        """The value, key and change for a widget on one field of an item."""

        def change(new: object) -> None:
            item: Any = self.items[at]
            self.put(at, item.altered(**{name: new}))

        return getattr(self.items[at], name), self.key(at, name), change

    @property
    def _page_key(self) -> str:
        return f"page-{self.draft.name}-{self.noun}"

    def _insert(self, at: int, item: T) -> None:
        self.draft.reload()
        write = self.draft.change if at >= len(self.items) else self.draft.refill  # If rows move.
        write(**self.as_fields((*self.items[:at], item, *self.items[at:])))
        st.session_state[self._page_key] = at // _PAGE + 1

    def _remove(self, at: int) -> None:
        item = self.items[at]
        self.draft.refill(**self.as_fields((*self.items[:at], *self.items[at + 1 :])))
        undo.offer(f"Removed {self.noun} {at + 1}.", partial(self._insert, at, item))
