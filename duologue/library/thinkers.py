"""Which models think with no opening tag, so that a reply of theirs is held back from its start."""

from contextlib import suppress

from duologue.errors import StoreError
from duologue.store import Store

#: It is believed of a model until this many whole replies in a row have shown no such thinking.
_BELIEF = 3


class Thinkers:
    def __init__(self, store: Store) -> None:
        self.probed: dict[str, bool] = {}  # What asking a model has shown.
        self._preferences = store.preferences
        self._belief: dict[str, int] = {}

    def __contains__(self, model: str) -> bool:
        if model not in self._belief:
            self._belief[model] = 0
            with suppress(StoreError, ValueError):
                self._belief[model] = int(self._preferences.get(f"thinks:{model}") or 0)
        return self._belief[model] > 0

    def note(self, model: str, *, thought: bool) -> None:
        """Take note of a reply that showed one way or the other."""
        if thought or model in self:
            belief = _BELIEF if thought else self._belief[model] - 1
            if belief != self._belief.get(model):
                self._belief[model] = belief
                with suppress(StoreError):
                    self._preferences.set(f"thinks:{model}", str(belief))
