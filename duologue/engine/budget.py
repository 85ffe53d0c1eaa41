"""A ceiling on tokens and dollars. A call's most is set aside before it is sent."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace

from duologue.domain import captions
from duologue.domain.receipt import Receipt, Usage
from duologue.errors import BudgetError
from duologue.providers.base import Request

#: The reply limit of a call that has to have one, where the speaker has set none.
DEFAULT_REPLY_TOKENS = 4096
#: With less room than this, a reply is not worth what its request costs.
SHORTEST_REPLY = 16

# A request's size is an estimate, and writing it to a cache can cost a quarter more.
_MARGIN, _CACHE_WRITE = 1.1, 1.25
_TEMPLATE = 16  # What a model is taken to add to a request, until it has shown.


class Budget:
    """Calls on one event loop may share it."""

    def __init__(
        self, tokens: int | None, dollars: float | None, spent: Iterable[Receipt | None] = ()
    ) -> None:
        self.limits = tokens, dollars
        self.tokens_used, self.dollars_used = 0, 0.0
        self._surplus: dict[str, int] = {}  # By model: its own count, less the estimate.
        self._held: dict[asyncio.Future[None], tuple[int, float]] = {}
        for receipt in filter(None, spent):
            self._charge(receipt)

    @asynccontextmanager
    async def hold(
        self, receipt: Receipt, request: Request, size: int, price: Callable[[Usage], float | None]
    ) -> AsyncIterator[Request]:
        """Gives the request to send, whose reply limit fits what is left. Raises BudgetError."""
        wanted = request.max_tokens or min(request.room, DEFAULT_REPLY_TOKENS)
        sent = math.ceil(size * _MARGIN) + self._surplus.get(receipt.model, _TEMPLATE)
        fee = each = 0.0
        if self.limits[1]:
            fee, each = await asyncio.to_thread(_prices, receipt.model, sent, wanted, price)
        # Calls under way will hand back most of what they hold, so wait before cutting this one.
        while (room := self._room(sent, fee, each, wanted)) < wanted and self._held:
            await asyncio.wait(self._held, return_when=asyncio.FIRST_COMPLETED)
        if room < min(wanted, SHORTEST_REPLY):
            raise BudgetError(self._refusal(sent + min(wanted, SHORTEST_REPLY)))
        done = asyncio.get_running_loop().create_future()
        self._held[done] = sent + room, fee + each * room
        try:
            yield replace(request, max_tokens=room)
        finally:
            self._charge(receipt)
            if receipt.usage and not receipt.usage.estimated:
                self._surplus[receipt.model] = max(receipt.usage.input_tokens - size, 0)
            del self._held[done]
            done.set_result(None)

    def _room(self, sent: int, fee: float, each: float, wanted: int) -> int:
        tokens, dollars = self.limits
        room: float = wanted
        if tokens:
            held = sum(tokens for tokens, _ in self._held.values())
            room = min(room, tokens - self.tokens_used - held - sent)
        if dollars and each:
            promised = sum(dollars for _, dollars in self._held.values())
            room = min(room, (dollars - self.dollars_used - promised - fee) / each)
        return math.floor(room)

    def _charge(self, receipt: Receipt) -> None:
        if usage := receipt.usage:
            self.tokens_used += usage.input_tokens + usage.output_tokens
            self.dollars_used += receipt.cost or 0

    def _refusal(self, needed: int) -> str:
        tokens, dollars = self.limits
        if tokens and self.tokens_used + needed > tokens:
            return f"It reached its token budget, with {self.tokens_used:,} of {tokens:,} used."
        used = captions.cost(self.dollars_used) or "none"
        return f"It reached its cost budget, with {used} of ${dollars:g} used."


def _prices(
    model: str, sent: int, wanted: int, price: Callable[[Usage], float | None]
) -> tuple[float, float]:
    """The most that a request can cost, and what each token of its reply adds."""
    bare, full = (price(Usage(input_tokens=sent, output_tokens=n)) for n in (0, wanted))
    if bare is None or full is None:
        raise BudgetError(f"Its cost budget cannot be kept, as the price of {model} is unknown.")
    return bare * _CACHE_WRITE, (full - bare) / wanted
