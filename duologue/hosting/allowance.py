"""A daily limit on tokens: those spent on the host's keys, or by one bearer token.

The most that a call could use is set aside before it starts, and what it did not use is handed
back after. So neither one huge call nor many at once can run past the limit.
"""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from duologue.domain.receipt import Receipt
from duologue.engine.budget import DEFAULT_REPLY_TOKENS, SHORTEST_REPLY, InputBound
from duologue.errors import LimitError
from duologue.providers.base import Request
from duologue.store.counters import Counter

# One thread keeps the accounts, so a hold is settled after it is taken, even if Stop came between.
_clerk = ThreadPoolExecutor(1, "duologue-allowance")


class AllowanceError(LimitError):
    """A call was not made, as too little of today's tokens is left."""


@dataclass
class _Hold:
    tokens: int = 0


class Allowance:
    def __init__(self, spent: Counter, limit: int, name: str) -> None:
        self.limit = limit
        self._spent, self._name = spent, name
        self._running: set[asyncio.Future[None]] = set()
        self._queue = asyncio.Lock()
        self._bound = InputBound()

    def left(self) -> int:
        return max(self.limit - self._spent.count(), 0)

    @asynccontextmanager
    async def spend(
        self, receipt: Receipt, request: Request, advice: str = ""
    ) -> AsyncIterator[Request]:
        """Gives the request to send, whose reply limit fits what is left. Raises LimitError."""
        loop = asyncio.get_running_loop()
        size = await asyncio.to_thread(self._bound.most, receipt.model, request)
        wanted = request.max_tokens or min(request.room, DEFAULT_REPLY_TOKENS)
        hold, done = _Hold(), loop.create_future()
        try:
            async with self._queue:
                # Calls under way will hand back most of what they hold, so wait before refusing.
                while self._running and await asyncio.to_thread(self.left) < size + wanted:
                    if self._running:
                        await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)
                room = await loop.run_in_executor(_clerk, self._take, hold, size, wanted, advice)
                self._running.add(done)
            if room < wanted:
                receipt.notices.append(f"Today's allowance left room for only {room:,} tokens.")
            yield replace(request, max_tokens=room)
        finally:
            self._bound.learn(receipt, request)
            spent = receipt.usage.input_tokens + receipt.usage.output_tokens if receipt.usage else 0
            try:
                await asyncio.shield(loop.run_in_executor(_clerk, self._settle, hold, spent))
            finally:
                self._running.discard(done)
                done.set_result(None)

    def _take(self, hold: _Hold, size: int, wanted: int, advice: str) -> int:
        """Hold what a call needs, and return how many tokens its reply may have."""
        # Charging before looking means that two processes cannot both take the last tokens.
        left = self.limit - (self._spent.add(size + wanted) - size - wanted)
        hold.tokens = size + wanted
        if left - size < min(wanted, SHORTEST_REPLY):
            raise AllowanceError(
                f"This needs about {size + min(wanted, SHORTEST_REPLY):,} tokens, and today's "
                f"{self._name} has {max(left, 0):,} left. It starts again at midnight UTC. "
                f"{advice}".strip()
            )
        return min(wanted, left - size)

    def _settle(self, hold: _Hold, spent: int) -> None:
        self._spent.add(spent - hold.tokens)
