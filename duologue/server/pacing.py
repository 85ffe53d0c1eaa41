"""How the feeds of one process share its time, so that showing replies does not slow them."""

FRAME_SECONDS = 0.04  # Text is sent no more often than this,
LONGEST_REST = 0.25  # and nothing waits longer than this.
REDRAW_SECONDS = 0.08  # A little longer than a page takes to redraw.

_SHARE = 1 / 5


class TimeShare:
    """Holds some work to a fifth of the time. It may run `ahead` of that by so many seconds."""

    def __init__(self, ahead: float = 0) -> None:
        self._ahead = ahead
        self._even = 0.0  # When all the work so far will have been made up for.

    def rest(self, began: float, now: float) -> float:
        """The seconds to wait, after a piece of the work that has just ended."""
        due = max(self._even, began) + (now - began) / _SHARE
        self._even = min(due, now + self._ahead + LONGEST_REST)
        return max(self._even - self._ahead - now, 0)


class RedrawQueue:
    """Thirty pages at once would end no sooner, and their threads would starve the replies."""

    def __init__(self) -> None:
        self._turns: dict[str, float] = {}

    def wait(self, page: str, now: float) -> float:
        """The seconds until a page's turn, which is at once unless others are redrawing."""
        self._turns = {key: at for key, at in self._turns.items() if at + REDRAW_SECONDS > now}
        if page not in self._turns:
            self._turns[page] = max(self._turns.values()) + REDRAW_SECONDS if self._turns else now
        return max(self._turns[page] - now, 0)
