"""How the feeds of one process share its time, so that a crowd slows nobody's reply."""

FRAME_SECONDS = 0.04  # Text is sent no more often than this,
LONGEST_REST = 0.25  # and no less.
REDRAW_SECONDS = 0.08  # A little longer than a page takes to redraw.

_SHARE = 1 / 5  # Of the time, for the sending of every feed's text.


class Pacer:
    def __init__(self) -> None:
        self._rested = 0.0  # When all the sending so far will have been made up for.
        self._turns: dict[str, float] = {}  # When each page that is out of date is to redraw.

    def rest(self, began: float, now: float) -> float:
        """The seconds until a feed's next text, after one whose sending has just ended."""
        self._rested = min(max(self._rested, began) + (now - began) / _SHARE, now + LONGEST_REST)
        return max(self._rested - now, FRAME_SECONDS)

    def redraw(self, page: str, now: float) -> float:
        """The seconds until a page's turn, which is at once unless others are redrawing.

        Thirty at once would end no sooner, and their threads would starve the replies meanwhile.
        """
        self._turns = {key: at for key, at in self._turns.items() if at + REDRAW_SECONDS > now}
        if page not in self._turns:
            self._turns[page] = max(self._turns.values()) + REDRAW_SECONDS if self._turns else now
        return max(self._turns[page] - now, 0)
